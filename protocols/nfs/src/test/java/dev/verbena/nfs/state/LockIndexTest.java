package dev.verbena.nfs.state;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.common.Counters;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Nobody;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The indexes of opens and locks, which must answer as a search of them all would. */
class LockIndexTest {
    private static final FileHandle FILE = FileHandle.fromBytes(new byte[24]);
    private static final ShareReservation BOTH = new ShareReservation(ShareReservation.BOTH, 0);
    private static final int BYTES = 48;
    private static final int OWNERS = 6;
    private static final int OPENS = 3;

    private final ClientTable clients =
            new ClientTable(null, Duration.ofSeconds(90), Duration.ZERO, new Counters(), () -> 0);

    private ClientRecord client(String name) {
        long id = clients.register(new ClientRecord.Identity(new OpaqueOwner(name), 1, 0), false)
                .clientId();
        ClientRecord client = clients.createSession(id, 1, 0, ChannelAttributes.LARGEST, new Nobody()).client;
        clients.completeReclaim(client);
        return client;
    }

    private StateId open(ClientRecord client, int owner) {
        return clients.stateTable
                .open(client, 0, new OpaqueOwner("open " + owner), FILE, BOTH, false)
                .latest();
    }

    /** Each owner locks through several opens. The bytes lie around 0, the sign bit and the very end. */
    @ParameterizedTest
    @ValueSource(longs = {0, Long.MAX_VALUE - 15, -BYTES})
    void locksAgreeWithAByteMap(long base) {
        SplittableRandom random = new SplittableRandom(base);
        List<ClientRecord> two = List.of(client("a"), client("b"));
        Held[][] model = new Held[OWNERS][BYTES];
        for (int step = 0; step < 20_000; step++) {
            int owner = random.nextInt(OWNERS);
            int through = random.nextInt(OPENS);
            ClientRecord client = two.get(owner % 2);
            StateId open = open(client, through);
            if (random.nextInt(25) == 0) {
                clients.stateTable.close(client, open, FILE);
                for (int other = owner % 2; other < OWNERS; other += 2) {
                    Held[] bytes = model[other];
                    Arrays.setAll(bytes, at -> bytes[at] != null && bytes[at].open == through ? null : bytes[at]);
                }
                continue;
            }
            int first = random.nextInt(BYTES);
            int last = random.nextInt(first, Math.min(BYTES, first + 9));
            LockRange range = new LockRange(base + first, base + last, random.nextInt(3) == 0);
            boolean isFree = IntStream.range(0, OWNERS)
                    .filter(other -> other != owner)
                    .mapToObj(other -> Arrays.stream(model[other], first, last + 1))
                    .allMatch(bytes -> bytes.allMatch(held -> held == null || !(held.exclusive || range.exclusive())));
            // The two clients use the same names.
            LockManager.Outcome outcome =
                    clients.locks.lock(client, open, new OpaqueOwner("" + owner / 2), FILE, range, false);
            assertThat(outcome instanceof LockManager.Granted)
                    .as("step %d", step)
                    .isEqualTo(isFree);
            if (outcome instanceof LockManager.Granted(StateId id)) {
                boolean unlocks = random.nextBoolean();
                if (unlocks) {
                    clients.locks.unlock(client, id, FILE, range);
                }
                Arrays.fill(model[owner], first, last + 1, unlocks ? null : new Held(through, range.exclusive()));
            }
        }
        for (ClientRecord client : two) {
            clients.stateTable.releaseAll(client);
            assertThat(client.heldBytes).isZero();
            assertThat(client.lockOwners).isEmpty();
        }
        assertThat(clients.stateTable.openFile(FILE)).isNull();
    }

    /** A search of them all at each call would visit billions of entries. */
    @Test
    void oneFileTakesAllTheOpensAndLocksThatFit() {
        int each = 13_000;
        List<ClientRecord> four = List.of(client("a"), client("b"), client("c"), client("d"));
        long at = 0;
        for (ClientRecord client : four) {
            for (int owner = 0; owner < each; owner++, at++) {
                LockRange range = new LockRange(at, at, owner % 2 == 0);
                assertThat(clients.locks.lock(
                                client, open(client, owner), new OpaqueOwner("" + owner), FILE, range, false))
                        .isInstanceOf(LockManager.Granted.class);
            }
        }
        ClientRecord last = four.getLast();
        assertThat(clients.locks.test(last, new OpaqueOwner("0"), FILE, new LockRange(3L * each, -1, false)))
                .isEqualTo(new LockManager.Conflict(
                        new LockRange(3L * each + 2, 3L * each + 2, true), last.id, new OpaqueOwner("2")));
        for (ClientRecord client : four) {
            clients.stateTable.onStale(client, FILE);
            clients.stateTable.releaseStale(client);
            assertThat(client.states).isEmpty();
        }
        assertThat(clients.stateTable.openFile(FILE)).isNull();
    }

    private record Held(int open, boolean exclusive) {}
}
