package dev.verbena.benchmarks;

import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** A temporary directory of files to serve. Closing deletes it. */
final class Scratch implements AutoCloseable {
    private static final int MIB = 1 << 20;

    final Path path;

    Scratch() throws IOException {
        this(Path.of(System.getProperty("java.io.tmpdir")));
    }

    Scratch(Path parent) throws IOException {
        path = Files.createTempDirectory(parent, "verbena-benchmark");
    }

    /** Writes a file without holes, and leaves it clean in the page cache. */
    Path file(String name, int mebibytes) throws IOException {
        byte[] block = new byte[MIB];
        new SplittableRandom(1).nextBytes(block);
        try (FileOutputStream out = new FileOutputStream(path.resolve(name).toFile())) {
            for (int done = 0; done < mebibytes; done++) {
                out.write(block);
            }
            out.getFD().sync();
        }
        return path.resolve(name);
    }

    void directory(String name, int entries) throws IOException {
        Path directory = Files.createDirectory(path.resolve(name));
        for (int entry = 0; entry < entries; entry++) {
            Files.createFile(directory.resolve("file-" + entry));
        }
    }

    @Override
    public void close() throws IOException {
        try (Stream<Path> all = Files.walk(path)) {
            for (Path one : all.toList().reversed()) {
                Files.delete(one);
            }
        }
    }
}
