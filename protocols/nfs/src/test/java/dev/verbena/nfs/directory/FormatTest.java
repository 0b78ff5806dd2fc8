package dev.verbena.nfs.directory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.Words;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.UserDefinedFileAttributeView;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.stream.Stream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Clients hold handles for good, so their layout is spelt out here and not taken from the server. */
@EnabledOnOs(OS.LINUX)
class FormatTest {
    private static final byte[] KEY = "0123456789abcdef0123456789abcdef".getBytes(UTF_8);

    @Test
    void formatOneOpens(@TempDir Path export) throws IOException {
        long inode = (long) Files.getAttribute(Files.writeString(export.resolve("f"), "hello"), "unix:ino");
        int tag = Long.hashCode((long) Files.getAttribute(export, "unix:ino"));
        try (Volume volume = new DirectoryVolume(export, true, 1 << 20, (_, _) -> HandleFields.Source.NONE);
                Node file = volume.open(FileHandle.fromBytes(
                        Words.of(0x0104_0000, tag, inode, 0L).rest()))) {
            assertThat(file.attributes().size()).isEqualTo(5);
        }
    }

    /** The tag is the root's inode number and generation, combined by XOR and folded to 32 bits. */
    @Test
    void theUsualHandleIsStillThatOfFormatOne(@TempDir Path export) throws IOException {
        Files.writeString(export.resolve("f"), "hello");
        try (Volume volume = Volume.ofDirectory(export);
                Node root = volume.root();
                Node named = root.lookUp(FileName.of("f"));
                OpenDescriptor top = OpenDescriptor.ofRoot(export);
                OpenDescriptor file = top.entry(FileName.of("f"))) {
            HandleFields.Source source = HandleFields.Source.KERNEL_HANDLE;
            assumeTrue(source.generationOf(top, new Stat(top)).isPresent(), "this file system gives no handles");
            long tag = new Stat(top).inode
                    ^ source.generationOf(top, new Stat(top)).orElseThrow();
            new Words(named.handle().toBytes())
                    .expectOnly(
                            0x0101_0000,
                            (int) (tag ^ tag >>> 32),
                            new Stat(file).inode,
                            source.generationOf(file, new Stat(file)).orElseThrow());
        }
    }

    @Test
    void theKernelsHandleIsHashedByFnv1a() {
        assertThat(HandleFields.Source.hash("foobar".getBytes(UTF_8))).isEqualTo(0x85944171f73967e8L);
        new Words(new HandleFields(HandleFields.Source.KERNEL_HANDLE, 7, 8, 9)
                        .encode()
                        .toBytes())
                .expectOnly(0x0101_0000, 7, 8L, 9L);
    }

    @Test
    void eachSourceKeepsItsCode() {
        assertThat(Stream.of(
                                HandleFields.Source.KERNEL_HANDLE,
                                HandleFields.Source.KERNEL_ID,
                                HandleFields.Source.BIRTH_TIME,
                                HandleFields.Source.NONE)
                        .map(source ->
                                (int) new HandleFields(source, 0, 0, 0).encode().toBytes()[1]))
                .containsExactly(1, 2, 3, 4);
    }

    @Test
    void aBirthTimeIsItsSecondsAboveThirtyBitsOfNanoseconds(@TempDir Path folder) throws IOException {
        try (OpenDescriptor file = OpenDescriptor.ofRoot(folder)) {
            Stat stat = new Stat(file);
            assumeTrue(stat.born().isPresent(), "this file system keeps no birth times");
            Instant born = stat.born().orElseThrow();
            assertThat(HandleFields.Source.BIRTH_TIME.generationOf(file, stat))
                    .hasValue(born.getEpochSecond() * 1_073_741_824 + born.getNano());
        }
    }

    @Test
    void onlyTheBytesOfTheKernelsHandleAreHashed(@TempDir Path folder) throws IOException {
        try (Arena arena = Arena.ofConfined();
                OpenDescriptor file = OpenDescriptor.ofRoot(folder)) {
            MemorySegment handle = arena.allocate(136, 8);
            handle.set(JAVA_INT, 0, 128);
            assumeTrue(
                    SystemCall.NAME_TO_HANDLE_AT.call(
                                    Linux.AT_FDCWD,
                                    arena.allocateFrom(folder.toString()),
                                    handle.address(),
                                    arena.allocate(8).address(),
                                    0)
                            == 0,
                    "this file system gives no handles");
            assertThat(HandleFields.Source.KERNEL_HANDLE.generationOf(file, new Stat(file)))
                    .hasValue(HandleFields.Source.hash(
                            handle.asSlice(8, handle.get(JAVA_INT, 0)).toArray(JAVA_BYTE)));
        }
    }

    @Test
    void anOwnerNoteOfFormatOneIsRead(@TempDir Path folder, @TempDir Path state) throws IOException {
        assumeTrue(
                Files.getFileStore(folder).supportsFileAttributeView("user"),
                "this file system has no extended attributes");
        Files.setAttribute(folder, "user:verbena.owner.1.1000.4294967294", new byte[0]);
        if (SystemCall.GETEUID.call(0) == 0) {
            Files.setAttribute(folder, "unix:uid", 1234);
        }
        try (OpenDescriptor file = OpenDescriptor.ofRoot(folder)) {
            OwnershipEmulation ownership = new OwnershipEmulation(new Stat(file).uid, new VolumeState(state), file, 0);
            FileAttributes seen = ownership.attributesOf(file, file, false);
            assertThat(List.of(seen.uid(), seen.gid())).containsExactly(1000, -2);
        }
    }

    @Test
    void anOwnerNoteOfFormatTwoCountsForALocalUserAndWinsOverOthers(@TempDir Path folder, @TempDir Path state)
            throws Exception {
        prepareForNotes(folder);
        Files.write(state.resolve("owner-key"), KEY);
        try (OpenDescriptor file = OpenDescriptor.ofRoot(folder)) {
            Stat stat = new Stat(file);
            OwnershipEmulation ownership = new OwnershipEmulation(stat.uid, new VolumeState(state), file, 0);
            Files.setAttribute(folder, "user:verbena.owner.1.5.5", new byte[0]);
            Files.setAttribute(folder, "user:verbena.owner.2.6.6.AAAAAAAAAAA", new byte[0]);
            assertThat(ownership.attributesOf(file, file, true).uid()).isEqualTo(stat.uid);

            String text = macOf("", stat, 1000, 2000);
            Files.setAttribute(folder, "user:verbena.owner.2.1000.2000." + text, new byte[0]);
            assertThat(ownership.attributesOf(file, file, true).gid()).isEqualTo(2000);
            assertThat(ownership.attributesOf(file, file, false).gid()).isEqualTo(2000);
        }
    }

    @Test
    void theRecordOfAnExportAndAnAdoptedNoteKeepTheirForm(@TempDir Path folder, @TempDir Path state) throws Exception {
        prepareForNotes(folder);
        Files.write(state.resolve("owner-key"), KEY);
        Files.setAttribute(folder, "user:verbena.owner.1.1000.4294967294", new byte[0]);
        try (OpenDescriptor file = OpenDescriptor.ofRoot(folder)) {
            Stat stat = new Stat(file);
            String export = stat.inode + "-" + macOf("export", stat, 0, 7);
            Files.write(
                    state.resolve("first-served-" + export),
                    Words.of(9_000_000_000_000_000_001L).rest());
            OwnershipEmulation ownership = new OwnershipEmulation(stat.uid, new VolumeState(state), file, 7);
            assertThat(ownership.adoption.firstServed).isEqualTo(Instant.ofEpochSecond(9_000_000_000L, 1));

            ownership.adoption.markWalked();
            assertThat(state.resolve("adopted-" + export + "-9000000000000000001"))
                    .isEmptyFile();

            ownership.adopt(file, stat);
            String note = "verbena.owner.2.1000.4294967294." + macOf("adopted", stat, 1000, -2);
            UserDefinedFileAttributeView notes = Files.getFileAttributeView(folder, UserDefinedFileAttributeView.class);
            assertThat(notes.list()).containsExactly(note);
            assertThat(notes.size(note)).isZero();
        }
    }

    private static String macOf(String label, Stat stat, int first, int second) throws Exception {
        Instant born = stat.born().orElse(Instant.EPOCH);
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(KEY, "HmacSHA256"));
        mac.update(label.getBytes(UTF_8));
        byte[] code = mac.doFinal(Words.of(stat.inode, born.getEpochSecond(), born.getNano(), first, second)
                .rest());
        return Base64.getUrlEncoder().withoutPadding().encodeToString(Arrays.copyOf(code, 8));
    }

    /** Notes count only on files that are not root's. */
    private static void prepareForNotes(Path folder) throws Exception {
        assumeTrue(
                Files.getFileStore(folder).supportsFileAttributeView("user"),
                "this file system has no extended attributes");
        if (SystemCall.GETEUID.call(0) == 0) {
            Files.setAttribute(folder, "unix:uid", 1234);
        }
    }
}
