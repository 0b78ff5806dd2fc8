package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.common.Closer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FileDiskTest {
    @TempDir
    Path folder;

    @Test
    void aFileIsReadWrittenAndDiscardedAndHasOneServer() throws IOException {
        Path file = Files.write(folder.resolve("disk"), Served.random(16_384));
        try (Disk disk = Disk.ofFile(file, 4096)) {
            assertThatThrownBy(() -> Disk.ofFileReadOnly(Files.createLink(folder.resolve("twin"), file), 512))
                    .hasMessageContaining("serves it already");
            disk.write(0, MemorySegment.ofArray(Served.random(4096)));
            disk.discard(4096, 8192);
            disk.flush();
        }
        ByteBuffer expected =
                ByteBuffer.wrap(Served.random(16_384)).put(Served.random(4096)).put(new byte[8192]);
        assertThat(file).hasBinaryContent(expected.array());
        Disk.ofFileReadOnly(file, 512).close();
    }

    @Test
    void blocksThatWereCutOffNeverComeBackAsZeros() throws IOException {
        Path file = Files.write(folder.resolve("disk"), Served.random(16_384));
        byte[] block = new byte[4096];
        MemorySegment memory = MemorySegment.ofArray(block);
        try (Disk disk = Disk.ofFile(file, 4096);
                FileChannel other = FileChannel.open(file, StandardOpenOption.WRITE)) {
            other.truncate(4096);

            assertThatThrownBy(() -> disk.write(12_288, memory)).hasMessageContaining("cut short");
            assertThat(file).hasSize(4096);
            other.write(ByteBuffer.allocate(1), 16_383);

            assertThatThrownBy(() -> disk.read(4096, memory)).hasMessageContaining("cut short");
            assertThatThrownBy(() -> disk.discard(0, 4096)).hasMessageContaining("cut short");
            assertThatThrownBy(disk::flush).hasMessageContaining("cut short");
            disk.read(0, memory);
            assertThat(Served.random(16_384)).startsWith(block);
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "true",
                "mount -t tmpfs none on",
                "truncate -s 32M fs; mkfs.ext4 -q fs; mount -o loop fs on",
                "truncate -s 300M fs; mkfs.xfs -q fs; mount -o loop fs on",
                "mkdir low up work; mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none on"
            })
    void aCutIsNoticedAfterTheFileHasGrownAgainAndNoOtherChangeIsTakenForOne(String mounting) throws IOException {
        Shell.assume("cd \"$1\"; mkdir on; " + mounting, folder);
        Path file = folder.resolve("on/disk");
        int size = Served.MIB + 512;
        MemorySegment memory = MemorySegment.ofArray(new byte[512]);
        try (Closer closer = new Closer()) {
            closer.add(() -> Shell.attempt("umount --lazy \"$1\"/on", folder));
            for (String cut : List.of(
                    "truncate -s 64K $1; truncate -s 2M $1",
                    "head -c 2M /dev/urandom >$1",
                    "head -c 64K /dev/zero >$1")) {
                for (boolean readOnly : List.of(false, true)) {
                    Files.write(file, Served.random(size));
                    try (Disk disk = readOnly ? Disk.ofFileReadOnly(file, 512) : Disk.ofFile(file, 512)) {
                        assertThat(file).hasBinaryContent(Served.random(size));
                        if (!readOnly) {
                            disk.discard(0, size);
                        }
                        Shell.run(
                                "touch $1; dd if=/dev/urandom of=$1 bs=1M count=2 conv=notrunc,fsync; truncate -s 3M $1;"
                                        + " fallocate -p -l 3M $1 || true; dd if=$1 iflag=nocache count=0",
                                file);
                        disk.flush();
                        disk.read(size - 512, memory);

                        Shell.run(cut, file);
                        assertThatThrownBy(() -> disk.read(size - 512, memory)).hasMessageContaining("cut short");
                        assertThatThrownBy(() -> disk.read(0, memory)).hasMessageContaining("cut short");
                        assertThatThrownBy(disk::flush).hasMessageContaining("cut short");
                    }
                }
            }
            assertThat(Path.of("/proc/self/maps")).content().doesNotContain(file.toString());
        }
    }

    @Test
    void aMountOfAFileThatWasReplacedTakesNoWrites() throws IOException {
        Shell.assume("cd \"$1\"; truncate -s 4K disk; touch mounted; mount --bind disk mounted", folder);
        try (Closer closer = new Closer()) {
            closer.add(() -> Shell.run("umount --lazy \"$1\"/mounted", folder));
            Disk disk = closer.add(Disk.ofFile(folder.resolve("mounted"), 512));
            Shell.run("cd \"$1\"; cp disk copy; mv copy disk", folder);
            assertThatThrownBy(() -> disk.write(0, MemorySegment.ofArray(new byte[512])))
                    .hasMessageContaining("removed or replaced");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"replaced", "removed"})
    void aFileThatIsNoLongerUnderItsNameFailsUntilItIsBack(String fate) throws IOException {
        Path file = Files.write(folder.resolve("disk"), new byte[4096]);
        MemorySegment memory = MemorySegment.ofArray(Served.random(4096));
        try (Disk disk = Disk.ofFile(file, 4096)) {
            Path old = Files.move(file, folder.resolve("old"));
            if (fate.equals("replaced")) {
                Files.write(file, new byte[4096]);
            }

            assertThatThrownBy(() -> disk.write(0, memory)).hasMessageContaining(fate);
            assertThatThrownBy(disk::flush).hasMessageContaining(fate);
            assertThatThrownBy(() -> disk.read(0, memory)).hasMessageContaining(fate);
            assertThat(old).hasBinaryContent(new byte[4096]);

            Files.move(old, file, StandardCopyOption.REPLACE_EXISTING);
            disk.write(0, memory);
        }
        assertThat(file).hasBinaryContent(Served.random(4096));
    }

    /** The device's blocks lie in a file system that is too small for them, so the kernel's write-back fails. */
    @Test
    void aFailedWriteBackFailsEveryFlushEvenIfAnotherProgramSawItFirst() throws IOException {
        Shell.assumeRootWith("losetup", "mount");
        try (Closer closer = new Closer()) {
            Shell.assume("mount -t tmpfs -o size=64k none \"$1\"", folder);
            closer.add(() -> Shell.run("umount --lazy \"$1\"", folder));
            String device = Shell.assume("truncate -s 1M \"$1\"/blocks; losetup --find --show \"$1\"/blocks", folder)
                    .strip();
            closer.add(() -> Shell.run("losetup -d $1", device));
            Disk disk = closer.add(Disk.ofFile(Path.of(device), 512));
            Shell.attempt("cat /dev/zero >\"$1\"/filler", folder);

            disk.write(0, MemorySegment.ofArray(Served.random(8192)));
            assertThat(Shell.attempt("sync $1", device).status()).isNotZero();
            Files.delete(folder.resolve("filler"));

            assertThatThrownBy(disk::flush).isInstanceOf(IOException.class);
            assertThatThrownBy(disk::flush).isInstanceOf(IOException.class);
        }
    }

    @Test
    void whatIsNoDiskIsRefusedWithItsCause() throws IOException {
        Path odd = Files.write(folder.resolve("odd"), new byte[1000]);
        assertThatThrownBy(() -> Disk.ofFile(odd, 512)).hasMessageContaining("truncate -s %512");
        assertThatThrownBy(() -> Disk.ofFile(folder, 512)).hasMessageContaining("neither a file nor a block device");
        assertThatThrownBy(() -> Disk.ofFile(folder.resolve("absent"), 512))
                .hasMessageEndingWith("absent: no such file or directory");
    }
}
