package dev.verbena.nfs.directory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Host;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** No two files ever get one handle. */
@EnabledOnOs(OS.LINUX)
class GenerationsTest {
    @TempDir
    private Path folder;

    /** Makes and removes a file as fast as it can, so that the inode number comes back within one tick. */
    private static void assertDistinctHandles(Volume volume, Path directory) throws IOException {
        List<FileHandle> handles = new ArrayList<>();
        try (Node root = volume.root()) {
            for (int round = 0; round < 300; round++) {
                Files.createFile(directory.resolve("f"));
                try (Node file = root.lookUp(FileName.of("f"))) {
                    handles.add(file.handle());
                }
                Files.delete(directory.resolve("f"));
            }
        }
        assertThat(handles).doesNotHaveDuplicates();
    }

    @Test
    void filesOfOneTickAreToldApartByTheirBirthTimes() throws IOException {
        try (OpenDescriptor root = OpenDescriptor.ofRoot(folder)) {
            assumeTrue(new Stat(root).born().isPresent(), "this file system keeps no birth times");
        }
        try (DirectoryVolume volume =
                new DirectoryVolume(folder, false, 1 << 20, (_, _) -> HandleFields.Source.BIRTH_TIME)) {
            assertDistinctHandles(volume, folder);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"-t tmpfs test", "-t overlay -o lowerdir=@/lower,upperdir=@/upper,workdir=@/work test"})
    void aFileSystemWithGenerationsIsServed(String what) throws Exception {
        Host.sh("cd \"$1\"; mkdir lower upper work", folder);
        Path point = folder.resolve("export");
        try (AutoCloseable _ = Host.mount(what.replace("@", folder.toString()), point);
                Volume volume = Volume.ofDirectory(point)) {
            assertDistinctHandles(volume, point);
        }
    }

    @Test
    void aFileSystemWithoutThemIsServedOnlyOnRequest() throws Exception {
        Path point = folder.resolve("export");
        try (AutoCloseable _ = Host.mount("-t ramfs test", point)) {
            assertThatIOException()
                    .isThrownBy(() -> Volume.ofDirectory(point))
                    .withMessageContainingAll(point.toString(), "a new file from a removed one", "--weak-handles");
            assertThat(Host.openBelow(folder)).isEmpty();
            try (Volume volume = Volume.ofDirectoryWithWeakHandles(point);
                    Node root = volume.root()) {
                assertThat(root.attributes().isDirectory()).isTrue();
            }
        }
    }

    @Test
    void aHandleDoesNotReachTheNextFileSystemAtItsPath() throws Exception {
        Host.assumeRootWith("mkfs.ext4");
        Host.sh("""
                cd "$1"; mkdir tree; echo text >tree/f
                for image in one two; do truncate -s 8M $image; mkfs.ext4 -q -d tree $image; done
                """, folder);
        Path point = folder.resolve("export");
        List<FileHandle> handles = new ArrayList<>();
        for (String image : List.of("one", "two", "one", "two")) {
            try (AutoCloseable _ = Host.mount("-o loop,ro " + folder.resolve(image), point);
                    Volume volume = Volume.ofDirectory(point);
                    Node root = volume.root();
                    Node file = root.lookUp(FileName.of("f"))) {
                if (!handles.isEmpty()) {
                    assertThatThrownBy(() -> volume.open(handles.getLast())).isInstanceOf(NfsException.class);
                }
                handles.add(file.handle());
            }
        }
        assertThat(handles.subList(2, 4)).isEqualTo(handles.subList(0, 2));
    }

    @Test
    void inodeNumbersAloneAreRefused() {
        assertThatIOException()
                .isThrownBy(() -> new DirectoryVolume(folder, false, 1 << 20, (_, _) -> HandleFields.Source.NONE));
    }
}
