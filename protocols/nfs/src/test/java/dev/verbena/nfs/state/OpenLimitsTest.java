package dev.verbena.nfs.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.common.Counters;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Nobody;
import dev.verbena.nfs.Words;
import dev.verbena.nfs.xdr.XdrReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The room for opens that all clients share. */
class OpenLimitsTest {
    /** As long as Linux's. */
    private static final String OWNER = "o".repeat(24);

    private final ClientTable clients =
            new ClientTable(null, Duration.ofSeconds(90), Duration.ZERO, new Counters(), () -> 0);
    private long files;

    private ClientRecord client(String name) {
        // No other test uses this host, so none has used up its share of the log.
        Nobody connection = new Nobody("198.51.100.77");
        long id = clients.register(new ClientRecord.Identity(new OpaqueOwner(name), 1, 0), false)
                .clientId();
        ClientRecord client = clients.createSession(id, 1, 0, ChannelAttributes.LARGEST, connection).client;
        clients.completeReclaim(client);
        return client;
    }

    private static FileHandle file(long number) {
        return FileHandle.fromBytes(Words.of(0L, number, 0L).rest());
    }

    /** Each has an owner's name of its own, as one from the wire has. */
    private StateId open(ClientRecord client) {
        return clients.stateTable.open(
                client,
                0,
                OpaqueOwner.decode(new XdrReader(Words.of(OWNER).rest())),
                file(files++),
                new ShareReservation(ShareReservation.READ, 0),
                false);
    }

    private static void assertRefused(Nfs4Status status, Executable call) {
        assertThat(assertThrows(Nfs4Exception.class, call).status).isEqualTo(status);
    }

    @Test
    void fourFullClientsLeaveNoRoomUntilOneCloses() {
        ClientRecord first = client("first");
        StateId oldest = open(first);
        for (ClientRecord client : List.of(first, client("second"), client("third"), client("fourth"))) {
            while (client.states.size() < 31_300) {
                open(client);
            }
            assertRefused(Nfs4Status.NOSPC, () -> open(client));
        }
        ClientRecord late = client("late");
        open(late);
        open(late);
        long lastFile = files;
        StateId last = open(late);

        List<String> lines = new ArrayList<>();
        Logger logger = Logger.getLogger("dev.verbena");
        logger.setFilter(line -> lines.add(line.getMessage()));
        try {
            assertRefused(Nfs4Status.NOSPC, () -> open(late));
        } finally {
            logger.setFilter(null);
        }
        assertThat(lines).contains("there is no room for more opens and locks of 'late' at 198.51.100.77:700 (tcp)");
        assertRefused(
                Nfs4Status.DELAY,
                () -> clients.locks.lock(
                        late, last, new OpaqueOwner(OWNER), file(lastFile), new LockRange(0, 1, false), false));

        clients.stateTable.close(first, oldest, file(0));
        open(late);
    }
}
