package dev.verbena.nfs.client;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.common.Failures;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.RpcClient;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.MountProgram;
import dev.verbena.nfs.xdr.XdrException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Asks rpcbind for MOUNT's TCP port, in whichever version it speaks (RFC 1833). */
final class RpcbindClient {
    static final int PROGRAM = 100_000;
    static final int USUAL_VERSION = 3;

    private static final int PORT_MAPPER = 2;
    private static final List<Integer> VERSIONS = List.of(USUAL_VERSION, 4, PORT_MAPPER);

    /** GETPORT has the same number in version 2. */
    private static final int GETADDR = 3;

    private static final int IPPROTO_TCP = 6;
    private static final int MAX_PORT = 0xFFFF;
    private static final int MAX_ADDRESS = 255;

    /** A universal address ends in the two bytes of its port (RFC 5665, 5.2.3). */
    private static final Pattern PORT = Pattern.compile(".*\\.(\\d{1,3})\\.(\\d{1,3})");

    private RpcbindClient() {}

    /** Returns 0 if there is no rpcbind, or it names no port. */
    static int find(RpcClient rpcbind, boolean ipv6) throws IOException {
        for (int version : VERSIONS) {
            try {
                return ask(rpcbind, version, ipv6);
            } catch (CallRefusedException lacksThisVersion) {
                // The next may do.
            } catch (InterruptedIOException e) {
                throw e;
            } catch (IOException | XdrException e) {
                // Without a socket of our own, nothing shows that there is no rpcbind.
                if (Failures.isOutOfResources(e)) {
                    throw e;
                }
                break;
            }
        }
        return 0;
    }

    private static int ask(RpcClient rpcbind, int version, boolean ipv6) throws IOException {
        RpcRequest request = rpcbind.request(PROGRAM, version, GETADDR, RpcRequest.USUAL_HEAD);
        request.head.putInt(MountProgram.PROGRAM).putInt(MountProgram.VERSION);
        if (version == PORT_MAPPER) {
            request.head.putInt(IPPROTO_TCP).putInt(0);
            return rpcbind.call(request).getAtMost(MAX_PORT);
        }
        request.head.putString(ipv6 ? "tcp6" : "tcp").putString("").putString("");
        Matcher address = PORT.matcher(new String(rpcbind.call(request).getOpaque(MAX_ADDRESS), US_ASCII));
        return address.matches()
                ? (Integer.parseInt(address.group(1)) << 8 | Integer.parseInt(address.group(2))) & MAX_PORT
                : 0;
    }
}
