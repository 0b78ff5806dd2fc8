package dev.verbena.iser.client;

import dev.verbena.common.Log;
import java.io.IOException;
import java.io.Serial;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.util.Arrays;

/** A login response which says that the target is at another portal (RFC 7143, 11.13.5). */
final class LoginRedirectException extends IOException {
    @Serial
    private static final long serialVersionUID = 1;

    private static final int ISCSI_PORT = 3260;

    final InetSocketAddress portal;
    final boolean isPermanent;

    LoginRedirectException(InetSocketAddress portal, boolean isPermanent) {
        this.portal = portal;
        this.isPermanent = isPermanent;
    }

    /** Reads a TargetAddress, which is {@code host[:port][,group]} (13.8). {@code from} is the portal that sent it. */
    static InetSocketAddress portalOf(String targetAddress, InetSocketAddress from) throws ProtocolException {
        String problem = "it redirects to '" + Log.printable(targetAddress) + "', ";
        try {
            URI uri = new URI(null, targetAddress.replaceFirst(",\\d+$", ""), null, null, null).parseServerAuthority();
            if (uri.getHost() == null || uri.getUserInfo() != null || uri.getPort() == 0 || uri.getPort() > 0xFFFF) {
                throw new ProtocolException(problem + "which is no host and port");
            }
            InetAddress[] all = InetAddress.getAllByName(uri.getHost().replaceFirst("%.*]", "]"));
            // The family of the portal that has answered is known to work, and suits a bound address.
            InetAddress host = Arrays.stream(all)
                    .filter(one -> one instanceof Inet6Address == from.getAddress() instanceof Inet6Address)
                    .findFirst()
                    .orElse(all[0]);
            // A zone means nothing on the wire, so a link-local portal is on the link of the one that names it.
            if (host instanceof Inet6Address
                    && host.isLinkLocalAddress()
                    && from.getAddress() instanceof Inet6Address old) {
                host = Inet6Address.getByAddress(null, host.getAddress(), old.getScopeId());
            }
            return new InetSocketAddress(host, uri.getPort() < 0 ? ISCSI_PORT : uri.getPort());
        } catch (URISyntaxException e) {
            throw new ProtocolException(problem + "which is no host and port");
        } catch (UnknownHostException e) {
            throw new ProtocolException(problem + "whose name does not resolve");
        }
    }
}
