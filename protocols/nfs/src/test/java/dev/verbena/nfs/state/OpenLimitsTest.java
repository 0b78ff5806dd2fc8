package dev.verbena.nfs.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.common.Counters;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Nobody;
import dev.verbena.nfs.Words;
import dev.verbena.nfs.xdr.XdrReader;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The room for opens that all clients share. */
class OpenLimitsTest {
    /** As long as Linux's. */
    private static final String OWNER = "o".repeat(24);

    private final Clients clients =
            new Clients(Ledger.none(), Duration.ofSeconds(90), Duration.ZERO, new Counters(), () -> 0);
    private long files;

    private Client client(String name) throws Refusal {
        long id = clients.register(new Client.Identity(new Owner(name), 1, 0), false)
                .clientId();
        Client client = clients.createSession(id, 1, 0, Channel.LARGEST, new Nobody()).client;
        clients.completeReclaim(client);
        return client;
    }

    private static FileHandle file(long number) {
        return FileHandle.fromBytes(Words.of(0L, number, 0L).rest());
    }

    /** Each has an owner's name of its own, as one from the wire has. */
    private StateId open(Client client) throws Refusal {
        return clients.holdings.open(
                client,
                0,
                Owner.decode(new XdrReader(Words.of(OWNER).rest())),
                file(files++),
                new Share(Share.READ, 0),
                false);
    }

    private static void assertRefused(Status status, Executable call) {
        assertThat(assertThrows(Refusal.class, call).status).isEqualTo(status);
    }

    @Test
    void fourFullClientsLeaveNoRoomUntilOneCloses() throws Refusal {
        Client first = client("first");
        StateId oldest = open(first);
        for (Client client : List.of(first, client("second"), client("third"), client("fourth"))) {
            while (client.holdings.size() < 31_300) {
                open(client);
            }
            assertRefused(Status.NOSPC, () -> open(client));
        }
        Client late = client("late");
        open(late);
        open(late);
        long lastFile = files;
        StateId last = open(late);

        assertRefused(Status.NOSPC, () -> open(late));
        assertRefused(
                Status.DELAY,
                () -> clients.locks.lock(late, last, new Owner(OWNER), file(lastFile), new Range(0, 1, false), false));

        clients.holdings.close(first, oldest, file(0));
        open(late);
    }
}
