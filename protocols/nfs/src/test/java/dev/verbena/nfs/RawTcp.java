package dev.verbena.nfs;

import dev.verbena.nfs.v3.Procedure;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicInteger;

/** Sends any bytes as RPC records. */
public final class RawTcp implements AutoCloseable {
    private static final AtomicInteger XIDS = new AtomicInteger(1000);

    final Socket socket;
    private final DataInputStream in;

    public RawTcp(InetSocketAddress server) throws IOException {
        socket = new Socket(server.getAddress(), server.getPort());
        socket.setSoTimeout(60_000);
        socket.setTcpNoDelay(true);
        in = new DataInputStream(socket.getInputStream());
    }

    public void write(Words bytes) throws IOException {
        socket.getOutputStream().write(bytes.rest());
    }

    public void send(Words message) throws IOException {
        write(Words.of(0x8000_0000 | message.length(), message));
    }

    public Words receive() throws IOException {
        return new Words(in.readNBytes(in.readInt() & Integer.MAX_VALUE));
    }

    public Words exchange(Words message) throws IOException {
        send(message);
        return receive();
    }

    /** Makes a call, and returns its results. */
    public Words call(int program, int version, int procedure, int uid, Object... arguments) throws IOException {
        int xid = XIDS.incrementAndGet();
        return exchange(Words.call(xid, program, version, procedure, uid, arguments))
                .results(xid);
    }

    /** Calls NFSv3 as the owner of the test's files. */
    Words nfs(Procedure procedure, Object... arguments) throws IOException {
        return call(100_003, 3, procedure.number(), Served.SELF, arguments);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
