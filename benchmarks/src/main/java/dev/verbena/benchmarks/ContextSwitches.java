package dev.verbena.benchmarks;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;

/** Linux's count of the times that threads have left a core, by their own choice or not. */
final class ContextSwitches {
    private ContextSwitches() {}

    /** Adds up the threads of these processes that are still alive. */
    static long of(List<Long> processes) throws IOException {
        long sum = 0;
        for (long process : processes) {
            try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/" + process + "/task"))) {
                for (Path thread : threads) {
                    sum += ofThread(thread);
                }
            }
        }
        return sum;
    }

    private static long ofThread(Path thread) throws IOException {
        try {
            return Files.readAllLines(thread.resolve("status")).stream()
                    .filter(line -> line.contains("ctxt_switches"))
                    .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                    .sum();
        } catch (NoSuchFileException ended) {
            return 0;
        }
    }
}
