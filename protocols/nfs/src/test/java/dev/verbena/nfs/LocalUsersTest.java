package dev.verbena.nfs;

import static dev.verbena.nfs.Host.sh;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Another user of this machine gets nothing through the server that the kernel would not give that user. */
class LocalUsersTest extends Served {
    private static final int OWNER = 424_300;
    private static final int OTHER = 424_301;

    /** Serves the directory itself. The base class's server has a volume of the test's own around it. */
    private NfsServer direct;

    @BeforeEach
    void serveTheDirectoryItself() throws IOException {
        Host.assumeRootWith("setpriv", "perl");
        chmod(outside, 0755);
        sh("chown $2:$2 \"$1\"; chmod 640 \"$1\"", file("private", "secret"), OWNER);
        direct = serveDirectly(NfsServerOptions.defaults().withoutRootSquash());
    }

    private NfsServer serveDirectly(NfsServerOptions options) throws IOException {
        return own(NfsServer.start(
                testbed.server(),
                own(Volume.ofDirectory(export)),
                options.withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))));
    }

    private RawTcp connectAs(int uid) throws IOException {
        return own(new RawTcp(own(new UserRelay(uid, direct.tcpAddress())).address));
    }

    private static int read(RawTcp connection, int claimed, FileHandle file) throws IOException {
        return connection.call(100_003, 3, 6, claimed, file, 0L, 6).word();
    }

    private static Caller session(RawTcp connection, String name) throws IOException {
        return new Caller((uid, arguments) -> connection.call(100_003, 4, 1, uid, arguments), name, 1).ready();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, OWNER, OTHER})
    void aClaimedUserOrGroupCountsForNothing(int claimed) throws IOException {
        RawTcp other = connectAs(OTHER).as(OWNER, List.of(0, OWNER));
        assertThat(read(other, claimed, handle("private"))).isEqualTo(13);
        Caller v4 = session(other, "other");
        v4.uid = claimed;
        v4.gets(Nfs4Status.ACCESS, Ops.ROOT, Ops.lookUp("private"), Ops.openCurrent("o", Ops.READ, 0));
        assertThat(read(connectAs(OWNER), claimed, handle("private"))).isZero();
    }

    @Test
    void theSameHoldsOverRdma() throws IOException {
        NfsClient other = own(NfsClient.mount(
                testbed.client(),
                own(new UserRelay(OTHER, direct.rdmaAddress())).address,
                "/",
                clientOptions()
                        .withUser(OWNER, OWNER)
                        .withMountPort(direct.mountAddress().getPort())));
        file("public", "x");
        assertThat(other.find("public").read(0, bytes("1"))).isOne();
        assertFails(NfsStatus.ACCESS_DENIED, () -> other.find("private").read(0, bytes("1")));
    }

    @Test
    void libnfsReadsOnlyItsOwnUsersFile() throws IOException {
        Host.assumeRootWith("nfs-cat");
        String url = "nfs://%s//private?nfsport=%d&mountport=%d&uid=%d"
                .formatted(
                        direct.tcpAddress().getAddress().getHostAddress(),
                        direct.tcpAddress().getPort(),
                        direct.mountAddress().getPort(),
                        OWNER);
        String cat = "setpriv --reuid $1 --regid $1 --clear-groups nfs-cat \"$2\"";
        assertThat(sh(cat, OWNER, url)).isEqualTo("secret");
        assertThat(sh(cat + " || true", OTHER, url)).contains("ACCESS").doesNotContain("secret");
    }

    @Test
    void rootKeepsItsWordAndNamingLoopbackTrustsEveryone() throws IOException {
        assertThat(read(connectAs(0), OWNER, handle("private"))).isZero();
        assertThat(read(connectAs(0), OTHER, handle("private"))).isEqualTo(13);
        direct = serveDirectly(NfsServerOptions.defaults().allowing("0.0.0.0/0"));
        assertThat(read(connectAs(OTHER), OWNER, handle("private"))).isEqualTo(13);
        direct = serveDirectly(NfsServerOptions.defaults().allowing("127.0.0.1"));
        assertThat(read(connectAs(OTHER), OWNER, handle("private"))).isZero();
    }

    @Test
    void aHandleDoesNotSkipADirectoryThatTheUserMayNotSearch() throws IOException {
        file("d/e/f", "public");
        FileHandle file = handle("d/e/f");
        RawTcp early = connectAs(OTHER);
        assertThat(read(early, OTHER, file)).isZero();
        directory("d", 0700);
        RawTcp late = connectAs(OTHER);
        assertThat(read(late, OTHER, file)).isEqualTo(70);
        late.call(100_003, 3, 3, OTHER, handle("d/e"), "f").expect(70);
        session(late, "late").gets(Nfs4Status.STALE, Ops.putFh(file));
        assertThat(read(early, OTHER, file)).as("like an open descriptor").isZero();
    }

    @Test
    void nothingIsServedBelowADirectoryThatTheUserMayNotSearch() throws IOException {
        file("f", "public");
        chmod(outside, 0700);
        RawTcp other = connectAs(OTHER);
        List<String> lines = new CopyOnWriteArrayList<>();
        Logger logger = Logger.getLogger("dev.verbena");
        logger.setFilter(line -> lines.add(line.getLevel() + " " + line.getMessage()));
        try {
            other.call(100_005, 3, 1, 0, "/").expectOnly(13);
        } finally {
            logger.setFilter(null);
        }
        assertThat(lines).anyMatch(line -> line.matches("WARNING refused .* at \\S+ \\(tcp\\), who may not search .*"));
        assertThat(read(other, OTHER, handle("f"))).isEqualTo(70);
        session(other, "other").gets(Nfs4Status.ACCESS, Ops.ROOT);
    }

    @Test
    void aSecondNameInAPrivateDirectoryDoesNotHideAFile() throws IOException {
        Files.createLink(directory("closed", 0700).resolve("f"), file("open/f", "public"));
        RawTcp other = connectAs(OTHER);
        byte[] file =
                other.call(100_003, 3, 3, OTHER, handle("open"), "f").expect(0).opaque();
        connectAs(0).call(100_003, 3, 3, 0, handle("closed"), "f").expect(0);
        assertThat(read(other, OTHER, FileHandle.fromBytes(file))).isZero();
    }

    @Test
    void theTcpPortsKeepToTheAddressOfABoundDevice() throws IOException {
        InetAddress bound = InetAddress.ofLiteral("127.0.0.5");
        try (Device device = Verbena.open(DeviceOptions.of("iwarp").withLocalAddress(bound));
                Volume volume = Volume.ofDirectory(export);
                NfsServer wild = NfsServer.start(
                        device,
                        volume,
                        NfsServerOptions.defaults().withLocalAddress(new InetSocketAddress("0.0.0.0", 0)))) {
            assertThat(List.of(
                            wild.tcpAddress().getAddress(), wild.mountAddress().getAddress()))
                    .containsOnly(bound);
        }
    }

    @Test
    void aProgramThatMayOnlyBeRunCannotBeRead() throws IOException {
        chmod(file("program", "secret"), 0711);
        assertThat(read(connectAs(OTHER), OTHER, handle("program"))).isEqualTo(13);
    }

    @Test
    void aNewFileBelongsToTheUserAndToNoClaimedGroup() throws IOException {
        Path made = directory("open", 0777).resolve("n");
        RawTcp other = connectAs(OTHER).as(OWNER, List.of());
        other.call(100_003, 3, 8, OWNER, handle("open"), "n", 1, true, 02755, 0, 0, 0, 0, 0)
                .expect(0);
        assertThat(Files.readAttributes(made, "unix:uid,gid"))
                .containsEntry("uid", OTHER)
                .containsEntry("gid", 65_534);
        assertThat(modeOf(made)).isEqualTo(0755);
        other.call(100_003, 3, 2, OWNER, handle("open/n"), false, false, true, OWNER, 0, 0, 0, false)
                .expect(1);
    }

    @Test
    void anotherUsersClientCannotBeTakenOver() throws IOException {
        Caller kernel = session(connectAs(0), "kernel");
        Caller other = session(connectAs(OTHER), "other");
        assertThat(Caller.statusOf(
                        other.bare(Ops.createSession(kernel.clientId, 1)).word()))
                .isEqualTo(Nfs4Status.STALE_CLIENTID);
        assertThat(Caller.statusOf(other.bare(Ops.exchangeId("kernel", 2, 0)).word()))
                .isEqualTo(Nfs4Status.CLID_INUSE);
        kernel.bare(Words.of(44, kernel.session)).expect(0);
        assertThat(Caller.statusOf(other.bare(Words.of(57, kernel.clientId)).word()))
                .isEqualTo(Nfs4Status.STALE_CLIENTID);
    }

    @Test
    void aVolumeThatIsNoDirectoryRefusesOtherUsers() throws IOException {
        direct = server;
        RawTcp other = connectAs(OTHER);
        assertThatIOException().isThrownBy(() -> read(other, OTHER, root.handle()));
        assertThat(counter("connections_refused")).isOne();
    }
}
