package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.Verbena;
import dev.verbena.common.Closer;
import dev.verbena.iser.identity.NaaAssigner;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A serial number follows its disk, and never goes to a second one. */
class SerialNumbersTest {
    /** What iscsi-inq shows for LUNs 0 and 1 of this target's name on release 0.1.0, which stored nothing. */
    private static final String FIRST = "3007ff2201fc47e8";

    private static final String SECOND = "3e92120819f4afae";
    private static final int USER = 61_501;

    private final Closer closer = new Closer();

    @TempDir
    Path folder;

    private Path images;
    private Path state;
    private String target = Served.NAME;
    private boolean readOnly;

    @BeforeEach
    void makeImages() throws IOException {
        state = folder.resolve("state");
        images = Files.createDirectory(folder.resolve("images"));
        sh("truncate -s 1M a b");
    }

    @AfterEach
    void unmount() {
        closer.close();
    }

    private String sh(String script) throws IOException {
        return Shell.run("cd \"$1\"; " + script, images);
    }

    private void assumeAttributes() throws IOException {
        Shell.assume("cd \"$1\"; touch probe; setfattr -n user.probe probe; rm probe", images);
    }

    private void mount(String arguments, Path point) throws IOException {
        Shell.assumeRootWith("mount");
        Shell.assume("cd \"$1\"; mkdir -p \"$2\"; mount " + arguments + " \"$2\"", folder, point);
        closer.add(() -> Shell.attempt("umount --lazy \"$1\"", point));
    }

    private List<String> serve(String... names) throws IOException {
        try (Closer open = new Closer()) {
            List<Disk> disks = new ArrayList<>();
            for (String name : names) {
                Path file = images.resolve(name);
                disks.add(open.add(readOnly ? Disk.ofFileReadOnly(file, 512) : Disk.ofFile(file, 512)));
            }
            return serve(disks);
        }
    }

    private List<String> serve(List<Disk> disks) throws IOException {
        return NaaAssigner.assign(target, disks, state).stream()
                .map(identity -> HexFormat.of().toHexDigits(identity.name()))
                .toList();
    }

    private void loseTheState() throws IOException {
        Shell.run("rm -r \"$1\"", state);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFileKeepsTheSerialOfItsFirstLunWhereverItGoes(boolean onlyRead) throws IOException {
        readOnly = onlyRead;
        assertThat(serve("a", "b")).containsExactly(FIRST, SECOND);
        assertThat(serve("b", "a")).containsExactly(SECOND, FIRST);
        sh("mv a t; mv b a; mv t b; echo data >>a; truncate -s 2M a");
        assertThat(serve("a", "b")).containsExactly(SECOND, FIRST);
        sh("mkdir far; mv b far/c; ln -s far/c link");
        target = "iqn.2026-01.test:other";
        assertThat(serve("link").contains(FIRST)).isEqualTo(!onlyRead);
    }

    @Test
    void aReadOnlyImageThatTargetsShareKeepsTheSerialOfEach() throws IOException {
        assumeAttributes();
        readOnly = true;
        // Release 0.1.0 gave it FIRST under one name, and this under the other.
        String other = "iqn.2026-01.test:other";
        String ofOther = "%016x"
                .formatted(3L << 60
                        | (UUID.nameUUIDFromBytes((other + "/0").getBytes(UTF_8))
                                        .getLeastSignificantBits()
                                & -1L >>> 4));
        for (int round = 0; round < 4; round++) {
            target = Served.NAME;
            assertThat(serve("a")).containsExactly(FIRST);
            target = other;
            assertThat(serve("a")).containsExactly(ofOther);
            if (round == 1) {
                loseTheState();
            }
        }
        assertThat(serve("b", "a")).endsWith(ofOther).doesNotContain(FIRST).doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReadOnlyImageTakesNoOtherDisksSerialOnceTheStateIsLost(boolean comesFromAnotherTarget) throws IOException {
        assumeAttributes();
        serve("a");
        sh("mkdir far; truncate -s 1M far/c");
        readOnly = true;
        if (comesFromAnotherTarget) {
            target = "iqn.2026-01.test:other";
            serve("far/c");
            target = Served.NAME;
        }
        List<String> own = serve("far/c");
        loseTheState();
        assertThat(serve("far/c")).isEqualTo(own).doesNotContain(FIRST);
        assertThat(serve("a")).containsExactly(FIRST);
    }

    @Test
    void aFullNoteMakesRoomByAClaimThatCanBeDerived() throws IOException {
        assumeAttributes();
        readOnly = true;
        for (String name : sh("truncate -s 1M {1..16}; echo -n {1..16}").split(" ", -1)) {
            serve(name);
        }
        String ofA = serve("a", "b").getFirst();
        assertThat(sh("getfattr --only-values -n user.verbena.disks.1 ."))
                .contains(FIRST, SECOND, ofA)
                .hasLineCount(16);
    }

    @Test
    void anOverruledNoteIsLogged() throws IOException {
        assumeAttributes();
        serve("a");
        loseTheState();
        sh("mkdir far; truncate -s 1M far/c");
        assertThat(serve("far/c")).containsExactly(FIRST);
        assertThat(logOfServing("a")).anyMatch(line -> line.matches(".*/a has .* in place of " + FIRST + ".*/far/c"));
    }

    @Test
    void aSerialThatOnlyTheStateKeepsIsLoggedOnce() throws IOException {
        mount("-t ramfs none", images);
        sh("truncate -s 1M a");
        assertThat(logOfServing("a")).anyMatch(line -> line.matches("no note .* LUN 0 .*--state.*"));
        assertThat(logOfServing("a")).noneMatch(line -> line.contains("no note"));
    }

    @Test
    void aLunIsLoggedAtEachStartThatGivesItAnotherDisk() throws IOException {
        assertThat(logOfServing("a", "b")).noneMatch(line -> line.contains("now has"));
        assertThat(logOfServing("b", "a"))
                .anyMatch(line -> line.matches("LUN 0 had .*/a, and now has .*/b, .*in again"));
        assertThat(logOfServing("b", "a")).noneMatch(line -> line.contains("now has"));
        loseTheState();
        assertThat(logOfServing("b", "a")).noneMatch(line -> line.contains("now has"));
        assertThat(logOfServing("a", "b")).anyMatch(line -> line.matches("LUN 1 had .*/a, and now has .*/b, .*"));
    }

    private List<String> logOfServing(String... names) throws IOException {
        try (Logged log = new Logged()) {
            serve(names);
            return log.lines;
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"truncate -s 1M c", "cp a c", "cp -a a c", "cp -a a c; rm a", "rm a; truncate -s 1M a; ln a c"})
    void anotherFileAtTheSameLunIsAnotherDisk(String making) throws IOException {
        serve("a", "b");
        sh(making);
        List<String> serials = serve("c", "b");
        assertThat(serials.getFirst()).matches("3\\p{XDigit}{15}").isNotIn(FIRST, SECOND);
        assertThat(serve("b", "c")).isEqualTo(serials.reversed());
        target = "iqn.2026-01.test:other";
        assertThat(serve("c")).containsExactly(serials.getFirst());
    }

    @Test
    void aFileThatInheritsAnInodeNumberIsAnotherDisk() throws IOException {
        Shell.assumeRootWith("mkfs.ext4");
        sh("truncate -s 16M ../fs; mkfs.ext4 -q ../fs");
        mount("-o loop fs", images);
        String inode = sh("truncate -s 1M a; stat -c %i a");
        assertThat(serve("a")).containsExactly(FIRST);
        assertThat(sh("rm a; sync -f .; truncate -s 1M a; stat -c %i a")).isEqualTo(inode);
        assertThat(serve("a")).doesNotContain(FIRST);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theNotesBesideTheImagesOutlastTheState(boolean onlyRead) throws IOException {
        assumeAttributes();
        readOnly = onlyRead;
        serve("a", "b");
        assertThat(sh("getfattr -d a").isEmpty()).isEqualTo(onlyRead);
        loseTheState();
        assertThat(serve("b", "a")).containsExactly(SECOND, FIRST);
        loseTheState();
        sh("rm a; truncate -s 1M a");
        assertThat(serve("a")).doesNotContain(FIRST, SECOND);
    }

    @Test
    void anImagesNoteFollowsItToAnotherDirectoryAndDoesNotHoldForACopy() throws IOException {
        assumeAttributes();
        serve("a", "b");
        loseTheState();
        sh("mkdir far; cp -a a far/copy; mv b far");
        assertThat(serve("far/copy").getFirst()).isNotIn(FIRST, SECOND);
        assertThat(serve("far/b")).containsExactly(SECOND);
    }

    @Test
    void aDirectorysNoteKeepsItsFirstSixteenClaims() throws IOException {
        assumeAttributes();
        readOnly = true;
        String[] names = sh("truncate -s 1M {1..17}; echo -n {1..17}").split(" ", -1);
        List<String> serials = serve(names);
        assertThat(sh("getfattr --only-values -n user.verbena.disks.1 .")
                        .lines()
                        .map(line -> line.substring(5, 21)))
                .containsExactlyElementsOf(serials.subList(0, 16));
    }

    @Test
    void anImageInTheNextBuildOfAReadOnlyFileSystemIsAnotherDisk() throws IOException {
        Shell.assumeRootWith("mksquashfs");
        sh("touch -d @1000 a; mksquashfs . ../one; touch -d @2000 a; mksquashfs . ../two");
        readOnly = true;
        mount("-o loop one", images);
        assertThat(serve("a", "b")).containsExactly(FIRST, SECOND);
        assertThat(serve("b", "a")).containsExactly(SECOND, FIRST);
        mount("-o loop two", images);
        assertThat(serve("a", "b")).doesNotContain(FIRST).endsWith(SECOND);
    }

    /** It has no attributes, birth times or handles. */
    @Test
    void onRamfsTheStateAloneKeepsThem() throws IOException {
        mount("-t ramfs none", images);
        sh("truncate -s 1M a b");
        assertThat(serve("a", "b")).containsExactly(FIRST, SECOND);
        sh("echo data | dd of=a conv=notrunc; cp -a a c");
        assertThat(serve("c", "a", "b")).endsWith(FIRST, SECOND).doesNotHaveDuplicates();
    }

    @Test
    void aNewDeviceNumberChangesNothingAndACloneOfTheFileSystemHoldsOtherDisks() throws IOException {
        Shell.assumeRootWith("mkfs.ext4");
        sh("truncate -s 16M ../fs; mkfs.ext4 -q ../fs");
        mount("-o loop fs", images);
        String device = sh("truncate -s 1M a b; stat -c %d a");
        serve("a", "b");
        Shell.run("umount \"$1\"; cp \"$2\"/fs \"$2\"/clone", images, folder);
        mount("-o loop clone", folder.resolve("cloned"));
        mount("-o loop fs", images);
        Shell.assume("test $(stat -c %d \"$1\") != $2", images, device);

        assertThat(serve("b", "a")).containsExactly(SECOND, FIRST);
        String ofClone = serve("../cloned/a").getFirst();
        assertThat(ofClone).isNotIn(FIRST, SECOND);
        assertThat(serve("../cloned/a", "a")).containsExactly(ofClone, FIRST);
    }

    @Test
    void blockDevicesAreKnownByWhatIsBehindThem() throws IOException {
        Shell.assumeRootWith("losetup");
        String one = Shell.assume("losetup --find --show \"$1\"/a", images).strip();
        closer.add(() -> Shell.attempt("losetup -d $1", one));
        String other = Shell.assume("losetup --find --show \"$1\"/b", images).strip();
        closer.add(() -> Shell.attempt("losetup -d $1", other));
        assertThat(serve(one, other)).containsExactly(FIRST, SECOND);
        assertThat(serve(other, one)).containsExactly(SECOND, FIRST);

        String again = sh("losetup --find --show a").strip();
        closer.add(() -> Shell.attempt("losetup -d $1", again));
        sh("losetup -d " + one);
        assertThat(serve(other, again)).containsExactly(SECOND, FIRST);
    }

    @Test
    void aCustomDiskStaysWithItsLunUnlessItHasAnIdentity() throws IOException {
        assertThat(serve(List.of(new HollowDisk(), named("x")))).containsExactly(FIRST, SECOND);
        assertThat(serve(List.of(new HollowDisk()))).containsExactly(FIRST);
        assertThat(serve(List.of(named("x"), new HollowDisk())))
                .startsWith(SECOND)
                .doesNotContain(FIRST)
                .doesNotHaveDuplicates();
        assertThat(serve("a", "b")).doesNotContain(FIRST, SECOND);
    }

    private static Disk named(String identity) {
        return (Disk) Proxy.newProxyInstance(
                Disk.class.getClassLoader(), new Class<?>[] {Disk.class}, (_, _, _) -> Optional.of(identity));
    }

    @Test
    void aDiskThatIsListedTwiceKeepsBothSerialsAndItsLock() throws IOException {
        try (Disk disk = Disk.ofFile(images.resolve("a"), 512)) {
            assertThat(serve(List.of(disk, disk))).containsExactly(FIRST, SECOND);
            assertThat(serve(List.of(disk, disk))).containsExactly(FIRST, SECOND);
            Shell.assume("test -r /proc/locks");
            sh("grep \"POSIX .*:$(stat -c %i a) \" /proc/locks");
        }
    }

    @Test
    void versionOneOfTheStateIsReadAndADraftLeftByACrashIsNot() throws IOException {
        Files.createDirectory(state);
        String stranger =
                "disk " + FIRST + " 12 2026-01-02T03:04:05.678Z 0123456789abcdef fedcba9876543210 file:///gone%20away";
        String custom = "disk 3123456789abcdef - - b570d9588805019a - -";
        Files.write(state.resolve("disks"), List.of("verbena-disks 1", stranger, custom, "changed " + SECOND));
        Files.writeString(state.resolve("disks.new"), "verbena-disks 1\ndisk 3e92" + "?".repeat(5000));

        assertThat(serve("a", "b")).doesNotContain(FIRST).endsWith(SECOND);
        assertThat(serve(List.of(named("x")))).containsExactly("3123456789abcdef");
        assertThat(Files.readAllLines(state.resolve("disks")))
                .startsWith("verbena-disks 1", stranger, custom)
                .endsWith("changed " + SECOND + " " + SECOND, "changed " + FIRST + " 3123456789abcdef");
    }

    @Test
    void aStateThatIsDamagedOrCannotBeWrittenIsNamed() throws IOException {
        serve("a");
        Path file = Files.writeString(state.resolve("disks"), "disk 3e92\n", APPEND);
        assertThatThrownBy(() -> serve("a")).hasMessageStartingWith("line 3 of " + file + " is damaged");
        Files.writeString(file, "verbena-disks 2\n");
        assertThatThrownBy(() -> serve("a")).hasMessageContaining("later release");
        assertThat(file).hasContent("verbena-disks 2");
        state = file;
        assertThatThrownBy(() -> serve("a")).hasMessageStartingWith("cannot keep the disks' serial numbers in " + file);
    }

    @Test
    void serversThatStartAtOnceWithDefaultOptionsShareNoSerial() throws IOException {
        String java = "HOME=\"$1\" XDG_STATE_HOME= " + Shell.java(Embedded.class, folder);
        List<String> serials = sh("mkdir 1 2 3; truncate -s 1M {1,2,3}/c; for n in 1 2 3; do " + java
                        + "$n/c 2>>log & done; wait")
                .lines()
                .toList();
        assertThat(serials).hasSize(3).doesNotHaveDuplicates().contains(FIRST);
        assertThat(images.resolve(".local/state/verbena/iser/disks")).content().contains(serials);
    }

    @Test
    void aUserWithoutAHomeServesReadOnlyImagesSafely() throws IOException {
        Shell.assumeRootWith("setpriv", "unshare");
        Shell.assume("unshare -m true");
        String start =
                "unshare -m bash -ec 'mount --bind ../spare /var/tmp; exec \"$@\"' - env -u XDG_STATE_HOME HOME=/nonexistent "
                        + Shell.as(USER) + Shell.java(Embedded.class, folder);
        sh("chmod 755 .; chmod 444 a b; mkdir -m 1777 ../spare; mkdir -m 777 ../spare/verbena-" + USER);

        // That directory is another user's, so no claim can be stored.
        List<String> lines = sh(start + "a b").lines().toList();
        assertThat(lines)
                .anyMatch(line -> line.contains("gets a new serial number; cannot keep"))
                .doesNotContain(FIRST, SECOND);
        assertThat(sh(start + "b a").lines().toList()).endsWith(lines.getLast(), lines.get(lines.size() - 2));

        sh("rmdir ../spare/*");
        assertThat(sh(start + "a b").lines()).containsExactly(FIRST, SECOND);
        assertThat(sh(start + "b a 2>../log").lines()).containsExactly(SECOND, FIRST);
    }

    /** Serves files with default options, and prints their serial numbers. */
    static final class Embedded {
        private static final Logger LOG = Logger.getLogger("dev.verbena");

        private Embedded() {}

        static void main(String[] files) throws IOException {
            List<Disk> disks = new ArrayList<>();
            for (String file : files) {
                disks.add(Disk.ofFileReadOnly(Path.of(file), 512));
            }
            LOG.setLevel(Level.WARNING);
            IserServerOptions options = IserServerOptions.defaults()
                    .withLocalAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            try (Device device = Verbena.open("iwarp");
                    IserServer server = IserServer.start(device, Served.NAME, disks, options);
                    IserClient client = IserClient.logIn(
                            device, server.localAddress(), Served.NAME, IserClientOptions.defaults())) {
                for (int lun : client.luns()) {
                    System.out.println(client.disk(lun).serial());
                }
            }
        }
    }
}
