package dev.verbena.nfs.directory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class HintsTest {
    @Test
    void everyHandleOpensAlthoughFewHintsFit(@TempDir Path folder) throws IOException {
        Map<FileHandle, Long> inodes = new HashMap<>();
        try (Volume volume = new DirectoryVolume(folder, true, 16_000, HandleFields.Source::bestFor);
                Node root = volume.root()) {
            for (int outer = 0; outer < 60; outer++) {
                try (Node directory = root.create(FileName.of("d" + outer), NewFile.of(FileType.DIRECTORY))) {
                    for (int inner = 0; inner < 5; inner++) {
                        try (Node file = directory.create(FileName.of("f" + inner), NewFile.of(FileType.REGULAR))) {
                            inodes.put(file.handle(), file.attributes().fileId());
                        }
                    }
                }
            }
            for (FileHandle handle : inodes.keySet()) {
                try (Node file = volume.open(handle)) {
                    assertThat(file.attributes().fileId()).isEqualTo(inodes.get(handle));
                }
            }
        }
        assertThat(inodes).hasSize(300);
    }
}
