package dev.verbena.nfs;

import dev.verbena.Verbena;
import dev.verbena.nfs.rpc.RpcServerTransport;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A peer without a connection. */
public final class Nobody extends RpcServerTransport {
    public Nobody() {
        this("192.0.2.1");
    }

    public Nobody(String host) {
        super("tcp", 64 * 1024, new InetSocketAddress(InetAddress.ofLiteral(host), 700), Verbena::nanoTime);
    }

    @Override
    protected void wakeUp() {}

    public void keepWaiting() {
        beginWaiting();
    }
}
