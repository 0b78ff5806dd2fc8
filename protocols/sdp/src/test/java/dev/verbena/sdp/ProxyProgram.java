package dev.verbena.sdp;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.URI;
import java.nio.channels.SocketChannel;
import java.util.List;

/**
 * Connects to a server in each way that may involve a proxy. The proxy is a mock that answers in the server's place. The rules must move
 * a server on 127.0.0.1 and none on 127.0.0.2, and connects to both.
 */
final class ProxyProgram {
    private ProxyProgram() {}

    static void main() throws Exception {
        ServerSocket server = new ServerSocket(0, 0, InetAddress.ofLiteral("127.0.0.1"));
        ServerSocket mock = new ServerSocket(0, 0, InetAddress.ofLiteral("127.0.0.2"));
        Call.start(() -> serve(server, false));
        Call.start(() -> serve(mock, true));
        SocketAddress target = server.getLocalSocketAddress();
        Proxy socks = new Proxy(Proxy.Type.SOCKS, mock.getLocalSocketAddress());

        report("nothing set", new Socket(), target);
        report("new Socket(SOCKS)", new Socket(socks), target);
        report("new Socket(HTTP)", new Socket(new Proxy(Proxy.Type.HTTP, socks.address())), target);
        System.setProperty("socksProxyHost", "127.0.0.2");
        System.setProperty("socksProxyPort", String.valueOf(mock.getLocalPort()));
        System.setProperty("socksNonProxyHosts", "");
        report("socksProxyHost", new Socket(), target);
        report("socksProxyHost, unresolved", new Socket(), InetSocketAddress.createUnresolved("server.invalid", 1));
        report("socksProxyHost, NO_PROXY", new Socket(Proxy.NO_PROXY), target);
        report("socksProxyHost, a channel", SocketChannel.open().socket(), target);
        System.setProperty("socksNonProxyHosts", "127.0.0.1");
        report("socksNonProxyHosts", new Socket(), target);
        ProxySelector.setDefault(new ProxySelector() {
            @Override
            public List<Proxy> select(URI uri) {
                return List.of(uri.getPort() == server.getLocalPort() ? socks : Proxy.NO_PROXY);
            }

            @Override
            public void connectFailed(URI uri, SocketAddress address, IOException cause) {
                IO.println(cause);
            }
        });
        report("ProxySelector", new Socket(), target);
    }

    private static void report(String name, Socket socket, SocketAddress target) throws IOException {
        long before = connections();
        try (socket) {
            socket.connect(target);
            // The answer waits for this, or the JDK's reader of a tunnel's reply could take it.
            socket.getOutputStream().write(0);
            String answer = new String(socket.getInputStream().readAllBytes(), US_ASCII);
            IO.println(name + ": " + answer + (connections() > before ? ", by SDP" : ", by TCP"));
        }
    }

    private static long connections() {
        return SdpSelectorProvider.counters().getOrDefault("connections_made", 0L);
    }

    private static Object serve(ServerSocket listener, boolean isProxy) throws IOException {
        while (true) {
            try (Socket client = listener.accept()) {
                InputStream in = client.getInputStream();
                OutputStream out = client.getOutputStream();
                if (isProxy && in.read() == 5) {
                    grantSocks(in, out);
                } else if (isProxy) {
                    grantTunnel(in, out);
                }
                in.skipNBytes(1);
                out.write((isProxy ? "the proxy" : "the server").getBytes(US_ASCII));
            }
        }
    }

    /** RFC 1928, without authentication, for an IPv4 address or a name. */
    private static void grantSocks(InputStream in, OutputStream out) throws IOException {
        in.skipNBytes(in.read());
        out.write(new byte[] {5, 0});
        in.skipNBytes(3);
        in.skipNBytes((in.read() == 1 ? 4 : in.read()) + 2);
        out.write(new byte[] {5, 0, 0, 1, 0, 0, 0, 0, 0, 0});
    }

    private static void grantTunnel(InputStream in, OutputStream out) throws IOException {
        for (int lastFour = 0; lastFour != 0x0D0A0D0A; ) {
            lastFour = lastFour << 8 | in.readNBytes(1)[0];
        }
        out.write("HTTP/1.1 200 OK\r\n\r\n".getBytes(US_ASCII));
    }
}
