package dev.verbena.ipoib;

import static dev.verbena.ipoib.Packets.packet;

import com.sun.management.ThreadMXBean;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@WithVerbena(simulated = false, provider = "roce", guard = false)
class AllocationTest {
    @ParameterizedTest
    @EnumSource
    void aPacketAllocatesNothing(IpoibMode mode, Testbed testbed) throws IOException {
        InetAddress client = InetAddress.ofLiteral("127.0.0.3");
        InetAddress server = InetAddress.ofLiteral("127.0.0.4");
        // The testbed's own devices can have faults, which costs allocations.
        try (Device one = Verbena.open(DeviceOptions.of("roce").withLocalAddress(client));
                Device other = Verbena.open(DeviceOptions.of("roce").withLocalAddress(server));
                Ipoib near = Ipoib.on(one);
                Ipoib far = Ipoib.on(other)) {
            Node sender = new Node();
            Node receiver = new Node();
            near.open(Simulated.options(1, mode).addingPeer(server), sender);
            far.open(Simulated.options(2, mode).addingPeer(client), receiver);
            sender.flood = packet("10.0.0.1", "10.0.0.2", 200);
            receiver.flood = packet("fd00::2", "fd00::1", 200);
            ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
            // Until the compiler has done its work, the JDK's own memory access allocates.
            testbed.until(() -> {
                long packets = receiver.count("packets_received");
                long bytes = threads.getCurrentThreadAllocatedBytes();
                for (int turn = 0; turn < 500; turn++) {
                    poll(near, far);
                }
                return threads.getCurrentThreadAllocatedBytes() - bytes < receiver.count("packets_received") - packets;
            });
        }
    }

    private static void poll(Ipoib near, Ipoib far) {
        try {
            near.poll();
            far.poll();
        } catch (RdmaException e) {
            throw new UncheckedIOException(e);
        }
    }
}
