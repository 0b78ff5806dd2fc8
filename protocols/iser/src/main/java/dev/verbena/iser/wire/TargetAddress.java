package dev.verbena.iser.wire;

import dev.verbena.Addresses;
import dev.verbena.common.Log;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.util.Arrays;

/** The value of the key TargetAddress, which is {@code host[:port][,group]} (RFC 7143, 13.8). */
public final class TargetAddress {

    private static final int ISCSI_PORT = 3260;

    private TargetAddress() {}

    /** An IPv6 zone names an interface of this host, and means nothing to the initiator (RFC 4007, 11). */
    public static String format(InetSocketAddress portal, int group) {
        return Addresses.format(portal).replaceFirst("%[^\\]]*", "") + ',' + group;
    }

    /** {@code from} is the portal that has sent it. */
    public static InetSocketAddress parse(String targetAddress, InetSocketAddress from) throws ProtocolException {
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
