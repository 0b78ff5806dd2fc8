package dev.verbena.nfs.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.BufferPool;
import dev.verbena.Verbena;
import dev.verbena.common.Patience;
import dev.verbena.common.Threads;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.RpcClient;
import dev.verbena.nfs.rpc.RpcClientTransport;
import dev.verbena.nfs.rpc.RpcReply;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** NFSv3 calls to one server: sends each, asks again while the server is busy, and decodes the result. Thread-safe. */
public final class Nfs3Caller implements AutoCloseable {
    private static final Duration FIRST_PAUSE = Duration.ofMillis(100);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(1);

    final RpcClient rpc;
    final ChangeOrder order;
    final ReconnectBarrier barrier = new ReconnectBarrier(this);

    private final Patience patience;
    private final AtomicReference<Instant> latestChange = new AtomicReference<>(Instant.MIN);

    /** Calls with AUTH_NONE if there are no credentials. */
    public Nfs3Caller(
            String server,
            RpcClientTransport.Connector connector,
            @Nullable Credentials credentials,
            Patience patience,
            BufferPool buffers) {
        rpc = new RpcClient(server, connector, Procedure.PROGRAM, Procedure.VERSION, credentials, patience);
        this.patience = patience;
        order = new ChangeOrder(buffers);
    }

    /**
     * Starts a call whose arguments begin with a handle. The caller has settled what precedes it, and ends it.
     *
     * @param scope what it changes, or null
     */
    Pending start(
            Procedure procedure, FileHandle handle, @Nullable ChangeScope scope, Consumer<RpcRequest> moreArguments) {
        return new Pending(sender(() -> rpc.request(procedure.number()), handle, moreArguments), scope);
    }

    /** Returns what starts the call, with a new XID each time. */
    Supplier<RpcRequest> sender(Supplier<RpcRequest> blank, FileHandle handle, Consumer<RpcRequest> more) {
        return () -> {
            RpcRequest request = blank.get();
            request.head.putOpaque(handle.toBytes());
            more.accept(request);
            rpc.start(request);
            return request;
        };
    }

    /**
     * Makes a call.
     *
     * @param scope what it changes or depends on, or null if its order does not matter
     */
    <T> T call(
            Procedure procedure,
            FileHandle handle,
            @Nullable ChangeScope scope,
            Consumer<RpcRequest> moreArguments,
            Decoder<T> decoder)
            throws IOException {
        return call(sender(() -> rpc.request(procedure.number()), handle, moreArguments), scope, decoder);
    }

    /** Makes a call that changes nothing, and whose results follow the file's optional attributes. */
    <T> T query(Procedure procedure, FileHandle handle, Consumer<RpcRequest> more, Function<XdrReader, T> decoder)
            throws IOException {
        return call(procedure, handle, null, more, (in, _) -> {
            Nfs3Types.getOptional(in);
            return decoder.apply(in);
        });
    }

    <T> T call(Supplier<RpcRequest> sender, @Nullable ChangeScope scope, Decoder<T> decoder) throws IOException {
        if (scope != null) {
            order.settleBefore(scope);
        }
        try (ChangeOrder.Running change = scope != null && scope.isChange() ? order.new Running(scope) : null) {
            if (change != null) {
                ChangeOrder.requireNotCancelled();
            }
            Pending call = new Pending(sender, scope);
            try {
                return call.await(decoder);
            } finally {
                call.end(() -> {});
            }
        }
    }

    /** Learns from a file's time of change how far the server's clock has come. */
    void onSeen(@Nullable FileAttributes file) {
        if (file != null) {
            latestChange.accumulateAndGet(file.changed(), (one, other) -> one.isAfter(other) ? one : other);
        }
    }

    Instant latestChange() {
        return requireNonNull(latestChange.get());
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
        T decode(XdrReader results, RpcReply reply) throws IOException;
    }

    /** A call that was started. One thread at a time uses it, and another can take over from one that was interrupted. */
    final class Pending {
        private final Supplier<RpcRequest> sender;
        private final @Nullable ChangeScope scope;
        private RpcRequest request;

        /** Whether the last answer was NFS3ERR_JUKEBOX, after which the call gets a new XID (RFC 1813, 2.6). */
        private boolean wasBusy;

        private Pending(Supplier<RpcRequest> sender, @Nullable ChangeScope scope) {
            this.sender = sender;
            this.scope = scope;
            request = sender.get();
        }

        /** Returns what a READ asks for, or a WRITE sends. */
        RpcRequest.Bulk data() {
            return request.source != null ? request.source : requireNonNull(request.sink);
        }

        <T> T await(Decoder<T> decoder) throws IOException {
            try {
                long began = Verbena.nanoTime();
                for (Duration pause = FIRST_PAUSE; ; ) {
                    if (wasBusy) {
                        Threads.sleep(pause);
                        pause = Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
                        request = sender.get();
                        wasBusy = false;
                    }
                    RpcReply reply = rpc.await(request);
                    XdrReader results = reply.results();
                    int status = results.getInt();
                    if (status == 0) {
                        return decoder.decode(results, reply);
                    }
                    if (status != NfsStatus.TRY_LATER.code()
                            || Verbena.nanoTime() - began > patience.failAfter().toNanos()) {
                        throw new NfsException(statusOf(status));
                    }
                    wasBusy = true;
                }
            } catch (XdrException e) {
                throw malformed(e);
            }
        }

        /**
         * Says that nobody waits for the call any longer. One that has not been sent never will be.
         *
         * @param release runs as soon as the call's buffers are free
         */
        void end(Runnable release) {
            if (!request.reply.isDone()) {
                rpc.withdraw(request);
            }
            if (scope != null && scope.isChange() && request.inDoubt) {
                AbandonedCall.track(Nfs3Caller.this, scope, request, release);
            } else {
                var _ = request.reply.whenComplete((_, _) -> release.run());
            }
        }
    }
}
