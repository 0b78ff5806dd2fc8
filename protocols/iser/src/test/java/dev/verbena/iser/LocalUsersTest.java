package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Verbena;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.logging.Logger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Real other users get from root's target what the kernel gives them directly. */
class LocalUsersTest extends Served {
    private static final int USER = 61_501;
    private static final String REMEDY = "use CHAP, or trust all local users with --allow 127.0.0.1";
    private static final byte[] NOTHING = new byte[0];

    private final Logger logger = Logger.getLogger("dev.verbena");
    private final Queue<String> log = new ConcurrentLinkedQueue<>();

    @TempDir
    Path folder;

    /** LUN 0 is private, 1 readable, 2 writable, and 3 has no file. */
    @BeforeEach
    void serveFiles() throws IOException {
        Shell.assumeRootWith("setpriv");
        sh("chmod 755 .; mkdir -m 755 images; cd images; truncate -s 1M 0 1 2; chmod 600 0; chmod 644 1; chmod 666 2");
        disks = new ArrayList<>();
        while (disks.size() < 3) {
            disks.add(own(Disk.ofFile(folder.resolve("images/" + disks.size()), 512)));
        }
        disks.add(disk);
        state = folder.resolve("state");
        restart(IserServerOptions.defaults());
        logger.setFilter(record -> log.add(record.getMessage()));
        own(() -> logger.setFilter(null));
    }

    private void sh(String script) throws IOException {
        Shell.run("cd \"$1\"; " + script, folder);
    }

    private boolean userMay(String command, String credentials) throws IOException {
        Shell.assume("qemu-img --help | grep -qw iscsi && command -v qemu-io");
        String url = "iscsi://" + credentials + Addresses.format(server.localAddress()) + '/' + NAME + "/0";
        return Shell.attempt("cd \"$1\"; lun=$2; " + Shell.as(USER) + command, folder, url)
                        .status()
                == 0;
    }

    /** Connects through a shell that runs as the user. */
    private Raw asUser() throws IOException {
        Process relay = Shell.start(
                "exec " + Shell.as(USER)
                        + "bash -c 'exec 3<>/dev/tcp/$0/$1 4<&0; cat <&4 >&3 2>&- 4<&- & exec cat <&3' $1 $2",
                server.localAddress().getAddress().getHostAddress(),
                server.localAddress().getPort());
        OutputStream unbuffered = new OutputStream() {
            @Override
            public void write(int one) throws IOException {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                relay.getOutputStream().write(bytes, offset, length);
                relay.getOutputStream().flush();
            }
        };
        return own(Raw.over(new Socket() {
            @Override
            public InputStream getInputStream() {
                return relay.getInputStream();
            }

            @Override
            public OutputStream getOutputStream() {
                return unbuffered;
            }

            @Override
            public void close() {
                relay.destroy();
            }
        }));
    }

    @ParameterizedTest
    @CsvSource({
        "true, false, false",
        "chmod 644 images/0, true, false",
        "chmod 622 images/0, false, false",
        "chmod 666 images/0, true, true",
        "chown 61501 images/0, true, true",
        "chmod 666 images/0; chmod 700 images, false, false",
        "setfacl -m u:61501:r images/0, true, false",
        "chmod 666 images/0; setfacl -m u:61501:- images/0, false, false"
    })
    void qemuGetsWhatTheKernelGives(String change, boolean reads, boolean writes) throws IOException {
        Shell.assume("cd \"$1\"; " + change, folder);
        assertThat(List.of(userMay("bash -c ': <images/0'", ""), userMay("bash -c ': <>images/0'", "")))
                .containsExactly(reads, writes);
        assertThat(List.of(
                        userMay("qemu-io -r -f raw -c 'read 0 512' $lun", ""),
                        userMay("qemu-io -f raw -c 'write -P 7 0 512' $lun", "")))
                .containsExactly(reads, writes);
        assertThat(Files.readAllBytes(folder.resolve("images/0"))).startsWith(writes ? 7 : 0);
    }

    @Test
    void chapOrAListThatNamesLoopbackGivesAll() throws IOException {
        String write = "qemu-io -f raw -c 'write 0 512' $lun";
        restart(IserServerOptions.defaults().allowing("192.0.2.0/24"));
        assertThat(userMay(write, "")).isFalse();
        restart(IserServerOptions.defaults().allowing("127.0.0.1"));
        assertThat(userMay(write, "")).isTrue();
        restart(IserServerOptions.defaults().withChap(ChapSecret.of("user", "a-long-secret".getBytes(UTF_8))));
        assertThat(userMay(write, "")).isFalse();
        assertThat(userMay(write, "user%a-long-secret@")).isTrue();
    }

    @Test
    void aHiddenDiskLooksAbsentAndAReadableOneTakesNoChange() throws IOException {
        Raw user = asUser().loggedIn("user");
        assertThat(HexFormat.of().formatHex(user.ask(0, 255, "a000 00 000000 000000ff")))
                .isEqualTo("0000001000000000" + "0001000000000000" + "0002000000000000");
        for (int lun : List.of(0, 3)) {
            assertThat(user.ask(lun, 36, "1200 00 0024")).startsWith(0x7F);
            assertThat(user.run(lun, 0xC0, 255, "1201 80 00ff", NOTHING)).isEqualTo("5/2500");
            assertThat(user.run(lun, 0xC0, 512, "2800 00000000 00 0001", NOTHING))
                    .isEqualTo("5/2500");
            assertThat(user.send(user.header(0x42, 0x85, 4).put(9, (byte) lun))
                            .receive()
                            .at(2))
                    .isEqualTo(2);
        }
        user.attentions(1);
        for (String opcode : List.of("04", "0a", "2a", "2e", "41", "42", "89", "8a", "8e", "93", "aa", "ae")) {
            assertThat(user.run(1, 0x80, 0, opcode, NOTHING)).as(opcode).isEqualTo("7/2700");
        }
        assertThat(user.run(1, 0xA0, 16, "1510 0000 10", HexFormat.of().parseHex("000000000a0a001008000000ffff0000")))
                .isEqualTo("7/2700");
        assertThat(log)
                .anySatisfy(line -> assertThat(line)
                        .contains("LUN 0 is hidden from uid 61501: that user cannot read", "1 more", REMEDY));
    }

    @Test
    void aChmodHoldsFromTheNextLoginAndAUserWithoutDisksDiscoversNothing() throws IOException {
        Raw open = asUser().loggedIn("user");
        String discovery = "InitiatorName=iqn.2026-01.test:user SessionType=Discovery";
        assertThat(asUser().logIn(0x87, discovery).loginStatus()).isZero();
        sh("chmod 600 images/*");

        assertThat(asUser().logIn(0x87, discovery).loginStatus()).isEqualTo(0x0202);
        assertThat(asUser().logIn(0x87, Raw.NAMES).loginStatus()).isEqualTo(0x0202);
        assertThat(log).anySatisfy(line -> assertThat(line).contains("refused", "uid 61501", REMEDY));
        assertThat(open.attentions(2)).containsExactly("6/2900");
    }

    @Test
    void anotherFileUnderTheNameDoesNotOpenTheDisk() throws IOException {
        sh("cd images; mv 0 away; cp -p 2 0");
        assertThat(asUser().loggedIn("user").run(0, 0x80, 0, "00", NOTHING)).isEqualTo("5/2500");
    }

    @Test
    void aUsersLoginsAndResetsLeaveOtherSessionsAlone() throws IOException {
        Raw root = overTcp().loggedIn("same");
        root.attentions(2);
        int transferTag = root.send(
                        root.command(0xA0, 3, 512, "2a00 00000000 00 0001").put(9, (byte) 2))
                .receive()
                .word(20);

        Raw user = asUser().loggedIn("same");
        for (int function : List.of(0x84, 0x85, 0x86, 0x87)) {
            assertThat(user.send(user.header(0x42, function, 4).put(9, (byte) 2))
                            .receive()
                            .at(2))
                    .isZero();
        }
        user.assertEnds();

        assertThat(root.send(root.dataOut(true, 3, transferTag, 0, 0), random(512))
                        .receive()
                        .sense())
                .isEqualTo("good");
        assertThat(root.attentions(2)).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "iwarp tcp", "roce", "roce tcp"})
    void eachTransportKnowsItsUser(String way) throws IOException {
        IserServerOptions options = IserServerOptions.defaults()
                .withLocalAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .withStateDirectory(state);
        try (Device device = Verbena.open(way.replace(" tcp", ""));
                IserServer target = IserServer.start(device, NAME, disks, options)) {
            String client =
                    Shell.java(Client.class, folder) + target.localAddress().getPort() + ' ' + way;
            assertThat(Shell.run(Shell.as(USER) + client).lines()).containsExactly("1 ro", "2 rw");
            assertThat(Shell.run(client).lines()).containsExactly("0 rw", "1 rw", "2 rw", "3 rw");
        }
    }

    /** Takes a port, a provider and perhaps "tcp", and prints what it can do with each LUN. */
    static final class Client {
        private Client() {}

        static void main(String[] words) throws IOException {
            InetSocketAddress portal =
                    new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(words[0]));
            IserClientOptions options = IserClientOptions.defaults();
            try (Device device = Verbena.open(words[1]);
                    IserClient client =
                            IserClient.logIn(device, portal, NAME, words.length > 2 ? options.overTcp() : options)) {
                for (int lun : client.luns()) {
                    RemoteDisk remote = client.disk(lun);
                    MemorySegment block = MemorySegment.ofArray(new byte[512]);
                    remote.read(0, block);
                    if (!remote.isReadOnly()) {
                        remote.write(0, block);
                    }
                    System.out.println(lun + (remote.isReadOnly() ? " ro" : " rw"));
                }
            }
        }
    }
}
