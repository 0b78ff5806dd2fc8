package dev.verbena.sdp.jdk;

import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.Socket;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.List;

/** What a socket has to do with proxies. One that uses a proxy stays on TCP, where the JDK's own socket speaks to the proxy. */
enum Proxies {
    /** It connects directly, as {@code new Socket(Proxy.NO_PROXY)} does. */
    NONE,

    /** It asks the default {@link ProxySelector}, as any other constructor's does. */
    SELECTED,

    /** The JDK has made it for the tunnel of a {@code new Socket(proxy)} with an HTTP proxy. */
    TUNNEL;

    private static final String TAKES_A_PROXY = "(Ljava/net/Proxy;)V";
    private static final int CONSTRUCTOR_DEPTH = 12;
    private static final int TUNNEL_DEPTH = 40;

    /** Returns that of the socket which this thread is constructing. The JDK tells a factory nothing, so the stack has to. */
    static Proxies ofNewSocket() {
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        boolean isDirect = walker.walk(frames -> frames.limit(CONSTRUCTOR_DEPTH)
                .filter(frame -> frame.getDeclaringClass() == Socket.class)
                .findFirst()
                .filter(frame -> frame.getDescriptor().equals(TAKES_A_PROXY))
                .isPresent());
        if (!isDirect) {
            return SELECTED;
        }
        return walker.walk(frames -> frames.limit(TUNNEL_DEPTH)
                        .anyMatch(frame -> frame.getClassName().equals("java.net.HttpConnectSocketImpl")))
                ? TUNNEL
                : NONE;
    }

    boolean keepsTcp(InetSocketAddress peer) {
        return this == TUNNEL || (this == SELECTED && selectsSocks(peer));
    }

    /** A plain socket uses a proxy only if the selector's first choice is SOCKS. */
    private static boolean selectsSocks(InetSocketAddress peer) {
        ProxySelector selector = ProxySelector.getDefault();
        if (selector == null) {
            return false;
        }
        String host = peer.getHostString();
        String authority = (host.contains(":") ? '[' + host + ']' : host) + ':' + peer.getPort();
        try {
            List<Proxy> proxies = selector.select(new URI("socket", authority, null, null, null));
            Proxy first = proxies.isEmpty() ? null : proxies.getFirst();
            return first != null && first.type() == Proxy.Type.SOCKS;
        } catch (URISyntaxException | IllegalArgumentException e) {
            // The JDK's socket fails in the same way, and throws what the program expects.
            return true;
        }
    }
}
