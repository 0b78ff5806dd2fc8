package dev.verbena.nfs;

import java.io.IOException;
import java.net.InetSocketAddress;

/** Passes TCP connections on to a server from a process of another user, whom the server then sees as its peer. */
final class UserRelay implements AutoCloseable {
    private static final String PROGRAM = """
            use IO::Socket::INET; use IO::Select;
            $| = 1; $SIG{PIPE} = "IGNORE";
            my $listener = IO::Socket::INET->new(LocalAddr => $ARGV[0], Listen => 16) or die $!;
            print $listener->sockport, "\\n";
            my ($all, %other) = IO::Select->new($listener);
            while (my @ready = $all->can_read) {
                for my $from (@ready) {
                    if ($from == $listener) {
                        my ($front, $back) = (scalar $listener->accept, IO::Socket::INET->new("$ARGV[0]:$ARGV[1]"));
                        @other{$front, $back} = ($back, $front);
                        $all->add($front, $back);
                    } elsif (sysread($from, my $bytes, 65536)) {
                        print { $other{$from} } $bytes;
                    } else {
                        $all->remove($from);
                        shutdown($other{$from}, 1);
                    }
                }
            }
            """;

    final InetSocketAddress address;

    private final Process process;

    UserRelay(int uid, InetSocketAddress server) throws IOException {
        process = new ProcessBuilder(
                        "setpriv",
                        "--reuid=" + uid,
                        "--regid=" + uid,
                        "--clear-groups",
                        "perl",
                        "-e",
                        PROGRAM,
                        server.getAddress().getHostAddress(),
                        String.valueOf(server.getPort()))
                .start();
        address = new InetSocketAddress(
                server.getAddress(), Integer.parseInt(process.inputReader().readLine()));
    }

    @Override
    public void close() {
        process.destroy();
    }
}
