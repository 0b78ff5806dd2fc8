package dev.verbena.system;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.EventDescriptor;
import dev.verbena.EventQueue;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The loop here waits only in the C library's {@code poll}, as a C program would. */
@EnabledOnOs(OS.LINUX)
class EventDescriptorTest {
    private static final int POLLIN = 1;
    private static final int PATIENCE_MILLIS = 60_000;

    @Test
    void aForeignLoopIsWokenForEachEventAndOnlyWhileThereIsOne() throws Throwable {
        try (Device device = Verbena.open("iwarp")) {
            EventQueue events = device.createEventQueue();
            EventDescriptor descriptor = events.openDescriptor();
            Acceptor acceptor = device.connectionManager()
                    .listen(
                            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
                            AcceptorOptions.defaults().withEvents(events));
            CompletionQueue completions =
                    device.worker(device.workerCount() - 1).createCompletionQueue(8);
            QueuePair server = device.defaultDomain()
                    .createQueuePair(QueuePairOptions.reliable(completions).withEvents(events));
            server.receiveQueue().receive(0, device.defaultDomain().allocate(8), 0, 8);
            server.receiveQueue().flush();
            QueuePair client =
                    device.defaultDomain().createQueuePair(QueuePairOptions.reliable(device.createCompletionQueue(8)));
            assertThat(isReadable(descriptor, 0)).isFalse();

            Thread.startVirtualThread(() -> {
                try {
                    device.connectionManager().connect(client, acceptor.localAddress(), ConnectParameters.defaults());
                    client.sendQueue().sendInline(1, MemorySegment.ofArray(new byte[1]), 0, 1);
                    client.sendQueue().flush();
                } catch (RdmaException e) {
                    throw new AssertionError(e);
                }
            });
            ((Event.ConnectRequested) next(events, descriptor)).request().accept(server, ConnectParameters.defaults());
            assertThat(next(events, descriptor)).isInstanceOf(Event.Connected.class);
            assertThat(isReadable(descriptor, 0)).isFalse();

            completions.requestEvent(events);
            assertThat(next(events, descriptor)).isEqualTo(new Event.CompletionsReady(completions));
            assertThat(isReadable(descriptor, 0)).isFalse();

            assertThatThrownBy(events::openDescriptor).hasMessageContaining("has a descriptor already");
            descriptor.close();
            completions.requestEvent(events);
            assertThat(isReadable(events.openDescriptor(), 0)).isTrue();
        }
    }

    @Test
    void aDeviceOnNioSaysWhyItHasNone() throws RdmaException {
        try (Device device = Verbena.open(DeviceOptions.of("iwarp").withSetting("soft.sockets", "nio"))) {
            assertThatThrownBy(device.events()::openDescriptor)
                    .isInstanceOf(RdmaException.class)
                    .hasMessageContaining("soft.sockets=nio");
        }
    }

    private static Event next(EventQueue events, EventDescriptor descriptor) throws Throwable {
        assertThat(isReadable(descriptor, PATIENCE_MILLIS)).isTrue();
        List<Event> taken = new ArrayList<>();
        assertThat(events.poll(taken::add, 1)).isEqualTo(1);
        return taken.getFirst();
    }

    @SuppressWarnings("restricted")
    private static boolean isReadable(EventDescriptor descriptor, int millis) throws Throwable {
        Linker linker = Linker.nativeLinker();
        try (Arena arena = Arena.ofConfined()) {
            return (int) linker.downcallHandle(
                                    linker.defaultLookup().findOrThrow("poll"),
                                    FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, JAVA_INT))
                            .invokeExact(arena.allocateFrom(JAVA_INT, descriptor.number(), POLLIN), 1L, millis)
                    == 1;
        }
    }
}
