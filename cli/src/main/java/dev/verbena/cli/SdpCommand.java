package dev.verbena.cli;

import dev.verbena.Addresses;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.cli.file.DownloadTarget;
import dev.verbena.cli.file.UploadSource;
import dev.verbena.cli.log.LogOptions;
import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.support.AllowedHosts;
import dev.verbena.cli.support.HangupHandler;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.cli.support.ThreadPerClientServer;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.Threads;
import dev.verbena.sdp.Sdp;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutorCompletionService;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena sdp}. */
@Command(
        name = "sdp",
        description = {
            "Pipe standard input and output through one SDP connection, as nc does. It exits once both directions have ended.",
            "",
            "  verbena sdp --listen 127.0.0.1:7000 </dev/null >copy &",
            "  verbena sdp 127.0.0.1:7000 <file",
            ""
        })
final class SdpCommand extends Subcommand {
    private static final int BUFFER_BYTES = 1 << 20;
    private static final int LONGEST_LINGER = 0xFFFF;
    private static final String TRUST_ALL = "; --allow 127.0.0.1 admits every user of this machine";

    @Parameters(arity = "0..1", paramLabel = "HOST:PORT", description = "Where to connect.")
    private @Nullable HostAndPort peer;

    @Option(
            names = "--listen",
            paramLabel = "ADDR:PORT",
            description = "Wait for one connection. Port 0 picks a free one.")
    private @Nullable HostAndPort listen;

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            description = "With --listen, admit these hosts. 127.0.0.1 admits the other users of this one.")
    private List<String> allowed = new ArrayList<>();

    @Mixin
    private LogOptions logOptions;

    @Override
    protected void run() throws IOException {
        HostAndPort address = listen != null ? listen : peer;
        if (address == null
                || (listen != null && peer != null)
                || address.port().isEmpty()
                || (peer != null && !allowed.isEmpty())) {
            throw verbena.usageError("give either HOST:PORT, or --listen ADDR:PORT");
        }
        if (listen == null) {
            logOptions.requireAbsent(verbena);
        }
        AllowList admitted = AllowedHosts.addTo(AllowList.THIS_MACHINE, AllowList::plus, allowed, verbena);
        try (ServerLog log = listen != null ? logOptions.start(verbena) : null;
                var _ = log != null ? HangupHandler.stopping(log::advise) : null;
                Device device = verbena.openDevice();
                Sdp sdp = Sdp.on(device, request -> admits(request, admitted));
                SocketChannel socket = listen != null ? accept(sdp, address) : connect(sdp, address)) {
            long resets = resetsOf(sdp);
            pipe(socket);
            // Closing lingers, and throws if data is lost. It misses only a reset that came before the end of the
            // stream could be sent.
            socket.close();
            if (resetsOf(sdp) != resets) {
                throw new IOException("the connection was reset before its end had left");
            }
        } catch (ClosedByInterruptException | InterruptedException stopped) {
            // Only a listener that has no connection yet is stopped with nothing undone.
            if (listen == null || stopped instanceof InterruptedException) {
                throw new InterruptedIOException("interrupted");
            }
        }
    }

    private static long resetsOf(Sdp sdp) {
        return sdp.counters().getOrDefault("resets", 0L);
    }

    private SocketChannel connect(Sdp sdp, HostAndPort address) throws IOException {
        InetSocketAddress server = verbena.peerAddress(address, 0);
        SocketChannel socket = sdp.selectorProvider().openSocketChannel();
        try {
            socket.connect(server);
            return socket;
        } catch (SocketException e) {
            throw new IOException("cannot connect to " + Addresses.format(server) + ": " + e.getMessage(), e);
        }
    }

    private SocketChannel accept(Sdp sdp, HostAndPort address) throws IOException {
        try (ServerSocketChannel server =
                sdp.selectorProvider().openServerSocketChannel().bind(verbena.listenAddress(address, 0))) {
            verbena.output.log(
                    ThreadPerClientServer.LISTENING + Addresses.format((InetSocketAddress) server.getLocalAddress()));
            return server.accept();
        }
    }

    /** The standard streams are this user's own, so another user of this machine does not get them. */
    private static boolean admits(ConnectRequest request, AllowList admitted) {
        String refusal = switch (Admission.of(request, admitted)) {
            case Admission.Trusted _ -> null;
            case Admission.Refused _ -> "this host is not allowed; see --allow";
            case Admission.Local(LocalUser user) -> "it is " + user + ", another user" + TRUST_ALL;
            case Admission.UnknownOwner(String reason) -> reason + TRUST_ALL;
        };
        Log.Peer client = Log.Peer.of(request);
        if (refusal == null) {
            Log.event(PeerEvent.CONNECT, client, "connected " + client);
        } else {
            Log.event(PeerEvent.REFUSE, client, "refused " + client + ": " + refusal);
        }
        return refusal == null;
    }

    /** Unless both directions end well, the peer sees a reset, and never an end that looks clean. */
    private static void pipe(SocketChannel socket) throws IOException, InterruptedException {
        socket.setOption(StandardSocketOptions.SO_KEEPALIVE, true).setOption(StandardSocketOptions.SO_LINGER, 0);
        CompletionService<Object> directions =
                new ExecutorCompletionService<>(task -> Threads.start("verbena-pipe", task));
        var _ = directions.submit(() -> send(socket));
        var _ = directions.submit(() -> receive(socket));
        // In the order in which they end, so that a failure of either is seen at once.
        Threads.await(directions.take());
        Threads.await(directions.take());
        socket.setOption(StandardSocketOptions.SO_LINGER, LONGEST_LINGER);
    }

    private static SocketChannel send(SocketChannel socket) throws IOException {
        try (UploadSource input = UploadSource.open("-")) {
            copy(input, socket);
        }
        return socket.shutdownOutput();
    }

    /** Whoever reads the output learns of its end at once, though the input may go on. */
    private static SocketChannel receive(SocketChannel socket) throws IOException {
        copy(socket, DownloadTarget.open("-", () -> "", 0));
        new FileOutputStream(FileDescriptor.out).close();
        return socket;
    }

    private static void copy(ReadableByteChannel from, WritableByteChannel to) throws IOException {
        for (ByteBuffer buffer = ByteBuffer.allocateDirect(BUFFER_BYTES); from.read(buffer.clear()) >= 0; ) {
            for (buffer.flip(); buffer.hasRemaining(); ) {
                to.write(buffer);
            }
        }
    }
}
