package dev.verbena.nfs.client;

import dev.verbena.Verbena;
import dev.verbena.common.Patience;
import dev.verbena.common.Threads;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.Line;
import dev.verbena.nfs.rpc.Reply;
import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.rpc.RpcClient;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** NFSv3 calls to one server: sends each, asks again while the server is busy, and decodes the result. Thread-safe. */
public final class Calls implements AutoCloseable {
    private static final Duration BUSY_PAUSE = Duration.ofMillis(100);

    private final RpcClient rpc;
    private final Patience patience;

    public Calls(String server, Line.Dialler dialler, Credentials credentials, Patience patience) {
        rpc = new RpcClient(
                server, dialler, new RpcClient.Settings(Procedure.PROGRAM, Procedure.VERSION, credentials, patience));
        this.patience = patience;
    }

    /** Starts a call whose arguments begin with a handle. */
    Pending start(Procedure procedure, FileHandle handle, Consumer<Request> moreArguments) {
        return new Pending(() -> {
            Request request = rpc.request(procedure.number());
            request.head.putOpaque(handle.toBytes());
            moreArguments.accept(request);
            rpc.start(request);
            return request;
        });
    }

    /**
     * Makes a call.
     *
     * @param subject what an error message should name, or null
     */
    <T> T call(
            Procedure procedure,
            FileHandle handle,
            @Nullable FileName subject,
            Consumer<Request> moreArguments,
            Decoder<T> decoder)
            throws IOException {
        try {
            return start(procedure, handle, moreArguments).await(decoder);
        } catch (NfsException e) {
            throw subject == null ? e : new NfsException(e.status(), subject.toString());
        }
    }

    static NfsStatus statusOf(int code) {
        return Arrays.stream(NfsStatus.values())
                .filter(status -> status.code() == code)
                .findFirst()
                .orElse(NfsStatus.IO_ERROR);
    }

    static ProtocolException malformed(XdrException cause) {
        return new ProtocolException("the server's reply is malformed: " + cause.getMessage());
    }

    @Override
    public void close() {
        rpc.close();
    }

    /** Reads the results that follow a status of success. */
    interface Decoder<T> {
        T decode(XdrReader results, Reply reply) throws IOException;
    }

    /** A call that was started. */
    final class Pending {
        private final Supplier<Request> sender;
        private Request request;

        private Pending(Supplier<Request> sender) {
            this.sender = sender;
            request = sender.get();
        }

        <T> T await(Decoder<T> decoder) throws IOException {
            try {
                for (long began = Verbena.nanoTime(); ; request = sender.get()) {
                    Reply reply = rpc.await(request);
                    XdrReader results = reply.results();
                    int status = results.getInt();
                    if (status == 0) {
                        return decoder.decode(results, reply);
                    }
                    if (status != NfsStatus.TRY_LATER.code()
                            || Verbena.nanoTime() - began > patience.failAfter().toNanos()) {
                        throw new NfsException(statusOf(status));
                    }
                    Thread.sleep(BUSY_PAUSE);
                }
            } catch (XdrException e) {
                throw malformed(e);
            } catch (InterruptedException e) {
                throw Threads.interrupted();
            }
        }

        /** Runs something as soon as the transport has let go of the call's buffers. */
        @SuppressWarnings("FutureReturnValueIgnored") // The call's own failure is for whoever awaits it.
        void whenOver(Runnable action) {
            request.reply.whenComplete((_, _) -> action.run());
        }
    }
}
