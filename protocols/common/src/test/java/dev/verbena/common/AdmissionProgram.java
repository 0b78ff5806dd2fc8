package dev.verbena.common;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.List;

/** Has a shell connect to a server of its own, and judges that peer. As a program it can run in other namespaces. */
final class AdmissionProgram {
    private AdmissionProgram() {}

    /** Takes the arguments of {@link #judge}, and prints the result. */
    static void main(String[] args) throws IOException, InterruptedException {
        IO.println(judge(args[0], Integer.parseInt(args[1]), args[2], Boolean.parseBoolean(args[3])));
    }

    /**
     * Returns the result as text.
     *
     * @param uid who connects, or -1 for this user
     * @param allow a network, or "none"
     * @param leaves whether the shell ends before the server accepts
     */
    static String judge(String host, int uid, String allow, boolean leaves) throws IOException, InterruptedException {
        try (ServerSocketChannel server = ServerSocketChannel.open()) {
            server.bind(new InetSocketAddress(InetAddress.getByName(host), 0));
            String script = "exec 3<>/dev/tcp/" + host + '/' + server.socket().getLocalPort() + " && echo request >&3"
                    + (leaves ? "" : " && read -r");
            String[] shell = {"bash", "-c", script};
            Process client = new ProcessBuilder(uid < 0 ? List.of(shell) : OtherUser.command(uid, List.of(uid), shell))
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            if (leaves) {
                client.waitFor();
            }
            server.socket().setSoTimeout(60_000);
            try (SocketChannel accepted = server.socket().accept().getChannel()) {
                AllowList allowed = allow.equals("none") ? AllowList.THIS_MACHINE : AllowList.THIS_MACHINE.plus(allow);
                return Admission.of(accepted, allowed).toString();
            } finally {
                client.destroy();
            }
        }
    }
}
