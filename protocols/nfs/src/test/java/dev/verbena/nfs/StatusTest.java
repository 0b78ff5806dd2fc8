package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.READ;
import static dev.verbena.nfs.Ops.WRITE;
import static dev.verbena.nfs.Ops.firstLock;
import static dev.verbena.nfs.Ops.open;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.testLock;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** What an operator learns of NFSv4.1 clients. */
class StatusTest extends ServedV4 {
    @Test
    void itListsClientsWithTheirSessionsAndLocks() throws IOException {
        Words open = alice.stateOf(file, openCurrent("o", BOTH, 0));
        alice.succeeds(file, firstLock(WRITE, false, 5, 10, open, "a"));
        alice.succeeds(file, firstLock(READ, false, 100, -1, open, "b"));
        pass(7);
        caller("bob").ready();

        NfsServerStatus status = server.status();
        assertThat(status.clients())
                .map(
                        NfsServerStatus.Client::name,
                        NfsServerStatus.Client::idle,
                        NfsServerStatus.Client::opens,
                        client -> client.sessions().size())
                .containsExactly(tuple("alice", Duration.ofSeconds(7), 1, 1), tuple("bob", Duration.ZERO, 0, 1));
        assertThat(status.clients().getFirst().locks())
                .map(
                        NfsServerStatus.Lock::owner,
                        NfsServerStatus.Lock::first,
                        NfsServerStatus.Lock::last,
                        NfsServerStatus.Lock::exclusive)
                .containsExactly(tuple("61", 5L, 14L, true), tuple("62", 100L, -1L, false));
        assertThat(status.connections())
                .map(NfsServerStatus.Connection::address)
                .contains(status.clients().getFirst().address());
    }

    @Test
    void aCompoundIsTimedOnceAsItsMainOperation() throws IOException {
        List<String> timed = new CopyOnWriteArrayList<>();
        server.observeLatencies((name, _) -> timed.add(name));
        alice.succeeds(file, testLock(READ, 0, 5));
        assertThat(timed).containsExactly("calls.v4_lockt");
    }

    @Test
    void aClientsComingAndGoingIsLogged() throws IOException {
        List<String> lines = new CopyOnWriteArrayList<>();
        Logger logger = Logger.getLogger("dev.verbena");
        logger.setFilter(line -> lines.add(line.getMessage()));
        try {
            Caller bob = caller("bob\nforged").ready();
            bob.bare(Words.of(44, bob.session));
            bob.bare(Words.of(57, bob.clientId));
        } finally {
            logger.setFilter(null);
        }
        assertThat(lines)
                .filteredOn(line -> line.contains("bob"))
                .map(line -> line.replaceFirst(" at \\S+ \\(tcp\\)", ""))
                .containsExactly("mounted by NFSv4.1 for 'bob?forged'", "unmounted by NFSv4.1 for 'bob?forged'");
    }
}
