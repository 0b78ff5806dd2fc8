package dev.verbena.iwarp.wire;

import dev.verbena.Reason;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.RandomDistribution;

/** One valid message of each kind, damaged on the way. */
class DamagedStreamTest {
    @Property(seed = "5044", tries = 600)
    void damageReachesNothingOutsideTheGrantsAndNeverFailsTheDevice(
            @ForAll("streams") SimulationOptions options, @ForAll("damages") List<Damage> damages) throws IOException {
        // With no CRC to stop it, the damage gets as far as it can.
        try (Scene scene = new Scene(options, false)) {
            byte[] stream = scene.peer.framed(scene.validTraffic());
            for (Damage damage : damages) {
                stream = damage.applyTo(stream);
            }
            scene.survive(stream);
        }
    }

    @Property(seed = "5044", tries = 200)
    void withCrcNoFlippedBitGoesUnnoticed(@ForAll("streams") SimulationOptions options, @ForAll("places") int bit)
            throws IOException {
        try (Scene scene = new Scene(options, true)) {
            byte[] stream = scene.peer.framed(scene.validTraffic());
            scene.survive(new Damage(Kind.FLIP, bit / 8, bit).applyTo(stream));
            scene.application.assertEnded(
                    Reason.PROTOCOL_ERROR, Reason.ACCESS_VIOLATION, Reason.MESSAGE_TOO_LONG, Reason.CONNECTION_LOST);
        }
    }

    @Provide
    Arbitrary<SimulationOptions> streams() {
        return Combinators.combine(Arbitraries.longs(), Arbitraries.of(5, 60, 100_000), Arbitraries.of(true, false))
                .as((seed, most, gathers) -> SimulationOptions.seeded(seed)
                        .withTransferLimit(1, most)
                        .withGathering(gathers));
    }

    @Provide
    Arbitrary<Integer> places() {
        return Arbitraries.integers().between(0, 1 << 16).withDistribution(RandomDistribution.uniform());
    }

    @Provide
    Arbitrary<List<Damage>> damages() {
        return Combinators.combine(
                        Arbitraries.of(Kind.class),
                        places(),
                        Arbitraries.integers().between(0, 255))
                .as(Damage::new)
                .list()
                .ofMinSize(1)
                .ofMaxSize(4);
    }

    enum Kind {
        FLIP,
        OVERWRITE,
        INSERT,
        DROP,
        REPEAT
    }

    record Damage(Kind kind, int place, int amount) {
        byte[] applyTo(byte[] stream) {
            if (stream.length == 0) {
                return stream;
            }
            int at = place % stream.length;
            int end = Math.min(stream.length, at + amount);
            return switch (kind) {
                case FLIP -> splice(stream, at, at + 1, (byte) (stream[at] ^ (1 << amount % 8)));
                case OVERWRITE -> splice(stream, at, at + 1, (byte) amount);
                case INSERT -> splice(stream, at, at, (byte) amount);
                case DROP -> splice(stream, at, end);
                case REPEAT -> splice(stream, at, at, Arrays.copyOfRange(stream, at, end));
            };
        }

        private static byte[] splice(byte[] stream, int from, int to, byte... replacement) {
            return Bytes.concat(
                    Arrays.copyOf(stream, from), replacement, Arrays.copyOfRange(stream, to, stream.length));
        }
    }
}
