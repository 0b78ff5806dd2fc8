package dev.verbena.nfs;

import dev.verbena.nfs.v3.Procedure;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Sends any bytes as RPC records. */
public final class RawTcp implements AutoCloseable {
    private static final AtomicInteger XIDS = new AtomicInteger(1000);

    final Socket socket;
    private final DataInputStream in;
    private Words groups;

    public RawTcp(InetSocketAddress server) throws IOException {
        socket = new Socket(server.getAddress(), server.getPort());
        socket.setSoTimeout(60_000);
        socket.setTcpNoDelay(true);
        in = new DataInputStream(socket.getInputStream());
    }

    /** Makes its calls with these groups, in place of the one that has the user's number. */
    public RawTcp as(int gid, List<Integer> further) {
        groups = Words.of(gid, further.size(), further);
        return this;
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
        Words ids = Words.of(uid, groups == null ? Words.of(uid, 0) : groups);
        return exchange(Words.callAs(ids, xid, program, version, procedure, arguments))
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
