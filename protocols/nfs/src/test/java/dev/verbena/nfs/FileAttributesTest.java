package dev.verbena.nfs;

import static java.time.Instant.EPOCH;
import static java.time.Instant.MAX;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FileAttributesTest {
    private static FileAttributes.Builder plain() {
        return FileAttributes.builder(FileType.DIRECTORY, 1);
    }

    private static Set<FileAttributes> variants() {
        return Stream.of(
                        plain(),
                        FileAttributes.builder(FileType.DIRECTORY, 2),
                        plain().mode(0),
                        plain().links(2),
                        plain().owner(1, 0),
                        plain().owner(0, 1),
                        plain().size(1).usedBytes(0),
                        plain().usedBytes(1),
                        plain().device(1, 0),
                        plain().device(0, 1),
                        plain().times(MAX, EPOCH, EPOCH),
                        plain().times(EPOCH, MAX, EPOCH),
                        plain().times(EPOCH, EPOCH, MAX))
                .map(FileAttributes.Builder::build)
                .collect(Collectors.toSet());
    }

    @Test
    void theyAreEqualIfEveryFieldIs() {
        assertThat(variants()).isEqualTo(variants());
        assertThat(variants().stream().filter(plain().build()::equals)).hasSize(1);
        assertThat(variants()).hasSize(13);
    }
}
