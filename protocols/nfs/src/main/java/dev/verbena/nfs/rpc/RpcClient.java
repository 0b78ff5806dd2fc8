package dev.verbena.nfs.rpc;

import static java.util.Objects.requireNonNull;

import dev.verbena.Verbena;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.Patience;
import dev.verbena.common.Threads;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.EOFException;
import java.io.IOException;
import java.net.SocketException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Calls one program. When its connection breaks or falls silent, it makes another and sends the calls again.
 *
 * <p>Thread-safe. Callers add to the {@link PendingRequests}. The client's own thread connects, runs the transport and reconnects.
 */
public final class RpcClient implements AutoCloseable {
    private static final Duration FIRST_PAUSE = Duration.ofMillis(10);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);

    private final String server;
    private final RpcClientTransport.Connector connector;
    private final int program;
    private final int version;
    private final Patience patience;
    private final PendingRequests requests;
    private final byte[] credentials;
    private final AtomicInteger xids = new AtomicInteger(new SecureRandom().nextInt());
    private final Thread thread;
    private volatile @Nullable RpcClientTransport transport;
    private volatile boolean closed;

    /** A server that has never answered is not waited for. */
    private volatile boolean hasAnswered;

    /** @param caller null for AUTH_NONE */
    public RpcClient(
            String server,
            RpcClientTransport.Connector connector,
            int program,
            int version,
            @Nullable Credentials caller,
            Patience patience) {
        this.server = server;
        this.connector = connector;
        this.program = program;
        this.version = version;
        this.patience = patience;
        requests = new PendingRequests(patience, Verbena::nanoTime);
        credentials = caller == null ? new byte[0] : caller.encode();
        thread = Threads.start("verbena-rpc-client", this::run);
    }

    public RpcRequest request(int procedure) {
        return request(program, version, procedure, RpcRequest.USUAL_HEAD);
    }

    /** Returns a call of another program or version on the same port. */
    public RpcRequest request(int program, int version, int procedure, int headBytes) {
        return new RpcRequest(xids.incrementAndGet(), program, version, procedure, credentials, headBytes);
    }

    /** Sends a call without waiting. */
    public void start(RpcRequest request) {
        requests.add(request);
        RpcClientTransport current = transport;
        if (current != null) {
            current.wakeUp();
        }
    }

    /** Fails a call that was started, unless it has been sent. */
    public void withdraw(RpcRequest request) {
        if (requests.withdraw(request)) {
            request.reply.completeExceptionally(new IOException("the call was withdrawn"));
        }
    }

    /** Waits for a call that was started, which ends within the patience. */
    public RpcReply await(RpcRequest request) throws IOException {
        try {
            RpcReply reply = request.reply.get();
            hasAnswered = true;
            return reply;
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        } catch (ExecutionException e) {
            Throwable cause = requireNonNull(e.getCause());
            throw cause instanceof CallRefusedException refusal
                    ? refusal
                    : Failures.withMessage(String.valueOf(cause.getMessage()), cause);
        }
    }

    public XdrReader call(RpcRequest request) throws IOException {
        start(request);
        return await(request).results();
    }

    private void run() {
        IOException end = new IOException("the client of " + server + " is closed");
        try {
            for (Duration pause = FIRST_PAUSE; !closed; ) {
                requests.awaitAny();
                long began = Verbena.nanoTime();
                IOException failure = runTransport();
                if (closed) {
                    break;
                }
                giveUpIfDue(failure);
                boolean lasted = requests.unansweredFor().toNanos() < Verbena.nanoTime() - began;
                pause = lasted ? FIRST_PAUSE : Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
                Thread.sleep(pause);
            }
        } catch (InterruptedException closing) {
            // The normal way for this thread to stop.
        } catch (RuntimeException | Error e) {
            end = Failures.withMessage(
                    "the client of " + server + " failed: "
                            + Failures.rootCause(e).getMessage(),
                    e);
        } finally {
            requests.onDisconnected();
            requests.fail(end, true);
        }
    }

    private IOException runTransport() {
        try (RpcClientTransport opened = connector.dial(requests)) {
            transport = opened;
            requests.onConnected();
            opened.run();
            return new EOFException("the server closed the connection");
        } catch (IOException e) {
            // TCP has no way to say why a server refuses a connection.
            boolean turnedAway =
                    !hasAnswered && transport != null && (e instanceof EOFException || e instanceof SocketException);
            return turnedAway
                    ? new IOException(
                            e.getMessage() + "; it may be full, not admit this host, or have that port for RDMA", e)
                    : e;
        } finally {
            transport = null;
        }
    }

    private void giveUpIfDue(IOException failure) {
        int unanswered = requests.onDisconnected();
        if (!hasAnswered || requests.isOverdue()) {
            String what = Failures.isOutOfResources(failure)
                    ? "cannot connect to " + server
                    : hasAnswered
                            ? server + " has not answered for "
                                    + patience.failAfter().toMillis() + " ms"
                            : "cannot reach " + server;
            requests.fail(Failures.withMessage(what + ": " + failure.getMessage(), failure), false);
        } else if (unanswered > 0) {
            Log.info("lost " + server + ", and connecting again: " + failure.getMessage());
        }
    }

    /** Fails the calls that have no reply. */
    @Override
    public void close() {
        closed = true;
        thread.interrupt();
        Threads.awaitEnd(thread);
    }
}
