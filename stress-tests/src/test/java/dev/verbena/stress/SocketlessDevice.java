package dev.verbena.stress;

import dev.verbena.AcceptorOptions;
import dev.verbena.Capabilities;
import dev.verbena.Device;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftDevice;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import dev.verbena.spi.QueuePairSetup;
import java.io.UncheckedIOException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** A software device with the real workers and completion queues, on a network that has no sockets and no background thread. */
public final class SocketlessDevice extends SoftDevice {
    private static final DeviceOptions OPTIONS = DeviceOptions.of("stress");
    private static final DeviceInfo INFO =
            new DeviceInfo("stress", "stress0", "none", new Capabilities("stress0", Set.of(), sharedLimits()));

    private SocketlessDevice(Race race, Events events) throws RdmaException {
        super(INFO, Counter.Link.STREAMS, OPTIONS, events, networkOn(race));
    }

    /** It holds nothing but heap, so it needs no closing. */
    public static Device open(Race race) {
        try {
            return Verbena.open(new SocketlessProvider(race), OPTIONS);
        } catch (RdmaException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns the worker of a device that has no core above it. */
    public static SoftWorker newWorker(Race race) {
        try {
            return new SocketlessDevice(race, null).firstWorker();
        } catch (RdmaException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Network networkOn(Race race) {
        return (Network) Proxy.newProxyInstance(
                Network.class.getClassLoader(),
                new Class<?>[] {Network.class},
                (_, method, _) -> switch (method.getName()) {
                    case "scheduler" -> race;
                    case "random" -> new SplittableRandom(1);
                    case "dispatch" -> 0;
                    default -> method.getReturnType() == boolean.class ? false : null;
                });
    }

    @Override
    protected SoftQueuePair newQueuePair(SoftDomain domain, int number, QueuePairSetup setup) {
        throw new UnsupportedOperationException("queue pairs");
    }

    @Override
    public AcceptorDriver listen(
            InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests) {
        throw new UnsupportedOperationException("listening");
    }

    private record SocketlessProvider(Race race) implements Provider {
        @Override
        public int spiVersion() {
            return SPI_VERSION;
        }

        @Override
        public String name() {
            return INFO.provider();
        }

        @Override
        public String description() {
            return "a provider with no sockets";
        }

        @Override
        public List<DeviceInfo> devices() {
            return List.of(INFO);
        }

        @Override
        public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
            return new SocketlessDevice(race, events);
        }
    }
}
