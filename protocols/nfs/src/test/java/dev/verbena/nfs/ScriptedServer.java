package dev.verbena.nfs;

import dev.verbena.common.Closer;
import dev.verbena.nfs.v3.Procedure;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * NFS, MOUNT and rpcbind on one TCP port. A test scripts some procedures, and a real server answers the rest. Each call
 * runs on its own thread, so that a later one can overtake an earlier one.
 */
final class ScriptedServer implements AutoCloseable {
    static final int NFS = 100_003;
    static final int MOUNT = 100_005;

    final Queue<Received> received = new ConcurrentLinkedQueue<>();

    private final NfsServer real;
    private final ServerSocket listener;
    private final Map<List<Integer>, Script> scripts = new ConcurrentHashMap<>();
    private final Closer sockets = new Closer();

    ScriptedServer(NfsServer real) throws IOException {
        this.real = real;
        listener = new ServerSocket(0, 0, real.tcpAddress().getAddress());
        Thread.ofPlatform().daemon().start(this::accept);
    }

    InetSocketAddress address() {
        return (InetSocketAddress) listener.getLocalSocketAddress();
    }

    void on(int program, int procedure, Script script) {
        scripts.put(List.of(program, procedure), script);
    }

    void on(Procedure procedure, Script script) {
        on(NFS, procedure.number(), script);
    }

    List<Received> callsOf(Procedure procedure) {
        return received.stream()
                .filter(call -> call.program == NFS && call.procedure == procedure.number())
                .toList();
    }

    /** Returns a reply without its XID and type, for a call that was run. */
    static Words results(Object... items) {
        return Words.of(0, 0, 0, 0, Words.of(items));
    }

    /** Returns one for a call that was not, with an {@code accept_stat} and what follows it. */
    static Words refusal(Object... items) {
        return Words.of(0, 0, 0, Words.of(items));
    }

    private void accept() {
        try {
            while (true) {
                Socket socket = listener.accept();
                synchronized (sockets) {
                    sockets.add(socket);
                }
                Thread.ofPlatform().daemon().start(() -> read(socket));
            }
        } catch (IOException closed) {
            // The test is over.
        }
    }

    private void read(Socket socket) {
        try (socket) {
            socket.setTcpNoDelay(true);
            DataInputStream in = new DataInputStream(socket.getInputStream());
            while (true) {
                Words message = new Words(in.readNBytes(in.readInt() & Integer.MAX_VALUE));
                Received call = new Received((InetSocketAddress) socket.getRemoteSocketAddress(), message);
                received.add(call);
                Thread.startVirtualThread(() -> answer(call, socket));
            }
        } catch (IOException gone) {
            // The client has closed or reset it.
        }
    }

    private void answer(Received call, Socket socket) {
        try {
            Script script = scripts.getOrDefault(List.of(call.program, call.procedure), Received::forward);
            Words reply = Words.of(call.xid, 1, script.answer(call));
            synchronized (socket) {
                socket.getOutputStream()
                        .write(Words.of(0x8000_0000 | reply.length(), reply).rest());
            }
        } catch (IOException | InterruptedException gone) {
            // The call stays without a reply.
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        synchronized (sockets) {
            sockets.close();
        }
    }

    interface Script {
        Words answer(Received call) throws IOException, InterruptedException;
    }

    /** A call. */
    final class Received {
        final InetSocketAddress from;
        final int xid;
        final int program;
        final int version;
        final int procedure;
        final int flavor;

        private final byte[] arguments;

        Received(InetSocketAddress from, Words message) {
            this.from = from;
            xid = message.word();
            program = message.skip(8).word();
            version = message.word();
            procedure = message.word();
            flavor = message.word();
            message.opaque();
            arguments = message.skip(8).rest();
        }

        Words arguments() {
            return new Words(arguments);
        }

        Words forward() throws IOException {
            return forwardWith(arguments());
        }

        Words forwardWith(Object... changed) throws IOException {
            try (RawTcp server = new RawTcp(program == MOUNT ? real.mountAddress() : real.tcpAddress())) {
                return server.exchange(Words.call(xid, program, version, procedure, Served.SELF, changed))
                        .skip(8);
            }
        }
    }
}
