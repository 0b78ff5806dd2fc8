package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;

/** The base of tests that speak NFSv4.1 to a server whose clock they move. */
abstract class ServedV4 extends Served {
    private final AtomicLong now = new AtomicLong();
    protected Caller alice;
    protected Words file;

    @Override
    protected NfsServerOptions serverOptions() {
        return super.serverOptions().withClock(now::get).withStateDirectory(outside.resolve("state"));
    }

    @BeforeEach
    final void setUpAlice() throws IOException {
        alice = caller("alice").ready();
        chmod(file("f", "hello"), 0666);
        file = Ops.putFh(handle("f"));
    }

    protected final Caller caller(String owner) throws IOException {
        return new Caller(wire(), owner, 1);
    }

    protected final Caller.Wire wire() throws IOException {
        RawTcp connection = connect();
        return (uid, arguments) -> connection.call(100_003, 4, 1, uid, arguments);
    }

    protected final void pass(int seconds) {
        now.addAndGet(TimeUnit.SECONDS.toNanos(seconds));
    }

    protected static void assertStatus(Nfs4Status expected, Words reply) {
        assertThat(Caller.statusOf(reply.word())).isEqualTo(expected);
    }
}
