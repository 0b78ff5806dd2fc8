package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static dev.verbena.roce.wire.TestPacket.ack;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Attribute;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The most that one connection has in flight. */
class FlightLimitsTest {
    @Test
    void itIsOneMebibyteThoughTheSocketHoldsMore() throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            ScriptedConnection link = bench.connect(term(Attribute.PATH_MTU, 4096), 4 << 20);
            link.sends.write(1, link.memory, 0, 4 << 20, PEERS_REGION, 0);
            int largest = 0;
            for (List<TestPacket> flight = link.flush();
                    !flight.isEmpty();
                    flight = link.tell(ack(flight.getLast().psn()))) {
                largest = Math.max(largest, flight.size());
            }

            assertThat(largest * 4096).isEqualTo(1 << 20);
            assertThat(link.completions()).containsExactly("1 WRITE 4194304");
        }
    }
}
