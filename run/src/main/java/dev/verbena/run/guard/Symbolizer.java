package dev.verbena.run.guard;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.rdmacore.ffi.Downcalls;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Turns return addresses into functions and lines, by binutils' {@code addr2line}. Without that, it has the dynamic loader's names. For one thread at a time. */
final class Symbolizer {
    private static final int FRAMES_SHOWN = 8;

    // Of a Dl_info.
    private static final int INFO_BYTES = 32;
    private static final int FILE_BASE = 8;
    private static final int SYMBOL_NAME = 16;

    private static final int ELF_TYPE = 16;
    private static final int ET_EXEC = 2;

    private static final Pattern MAPPING = Pattern.compile("(\\p{XDigit}+)-\\S+ \\S+ \\S+ \\S+ \\S+ +(/.*)");

    private static final Pattern OF_LIBRARY = Pattern.compile("\\w+|_*ibv_\\w+ .*");

    /** An address has several where functions are inlined. */
    private final Map<Long, List<String>> known = new HashMap<>();

    /** Returns the library's function that was called, and the program's frames from there to {@code main}. */
    List<String> describe(CallSite site) {
        Map<Long, String> files = mappedFiles();
        List<Frame> frames =
                Arrays.stream(site.frames).mapToObj(at -> locate(at, files)).toList();
        frames.stream()
                .filter(frame -> !frame.isOurs() && !known.containsKey(frame.address))
                .distinct()
                .collect(Collectors.groupingBy(Frame::file))
                .forEach(this::lookUp);
        List<String> lines = new ArrayList<>();
        for (int index = 0; index < frames.size(); index++) {
            Frame frame = frames.get(index);
            if (!frame.isOurs()) {
                lines.addAll(known.getOrDefault(frame.address, List.of(frame.toString())));
            } else if (index + 1 < frames.size() && !frames.get(index + 1).isOurs() && !frame.symbol.isEmpty()) {
                lines.add(frame.symbol);
            }
        }
        return trimmed(lines);
    }

    /** Of the library and its header's inline functions, it keeps the name that the program has called. */
    private static List<String> trimmed(List<String> lines) {
        int own = (int) lines.stream().takeWhile(OF_LIBRARY.asMatchPredicate()).count();
        List<String> shown = new ArrayList<>();
        if (own > 0) {
            shown.add(lines.get(own - 1).replaceAll("^_+| .*", ""));
        }
        for (String line : lines.subList(own, lines.size())) {
            if (shown.size() == FRAMES_SHOWN || line.matches("(start_thread|__libc_start\\w*) .*")) {
                break;
            }
            shown.add(line.replaceAll("\\p{Cc}", "?"));
            if (line.startsWith("main (")) {
                break;
            }
        }
        return shown;
    }

    /** Returns whether a call has come through a file whose path matches. */
    static boolean passesThrough(CallSite site, Pattern file) {
        return Arrays.stream(site.frames)
                .anyMatch(at -> file.matcher(locate(at, Map.of()).file).find());
    }

    /** The loader knows the program itself only by the name that it was called with. */
    private static Map<Long, String> mappedFiles() {
        Map<Long, String> files = new HashMap<>();
        try {
            new String(Files.readAllBytes(Path.of("/proc/thread-self/maps")), UTF_8)
                    .lines()
                    .map(MAPPING::matcher)
                    .filter(Matcher::matches)
                    .forEach(line -> files.put(Long.parseUnsignedLong(line.group(1), 16), line.group(2)));
        } catch (IOException withoutProc) {
            // The frames then have no lines.
        }
        return files;
    }

    private static Frame locate(long returnAddress, Map<Long, String> files) {
        // The call itself may be on an earlier line than what follows it.
        long address = returnAddress - 1;
        try (Arena arena = Arena.ofConfined()) {
            long info = Downcalls.allocate(arena, INFO_BYTES);
            if ((int) Downcalls.libc("dladdr", address, info).value() == 0) {
                return new Frame(address, "", address, "");
            }
            long base = Downcalls.pointerAt(info + FILE_BASE);
            return new Frame(
                    address,
                    files.getOrDefault(base, Downcalls.text(Downcalls.pointerAt(info))),
                    MEMORY.get(JAVA_SHORT, base + ELF_TYPE) == ET_EXEC ? address : address - base,
                    Downcalls.text(Downcalls.pointerAt(info + SYMBOL_NAME)));
        }
    }

    /** For each address, the tool prints a line with that, and then a function and a place for each level of inlining. */
    private void lookUp(String file, List<Frame> frames) {
        List<String> command = new ArrayList<>(List.of("addr2line", "-a", "-f", "-i", "-C", "-s", "-e", file));
        frames.forEach(frame -> command.add(Long.toHexString(frame.offset)));
        Iterator<Frame> asked = frames.iterator();
        for (String answer : outputOf(command).split("(?m)^0x\\p{XDigit}+\n", -1)) {
            if (!answer.isEmpty() && asked.hasNext()) {
                Frame frame = asked.next();
                known.put(frame.address, linesOf(frame, answer.lines().toList()));
            }
        }
    }

    private static List<String> linesOf(Frame frame, List<String> answer) {
        List<String> lines = new ArrayList<>();
        for (int index = 0; index + 1 < answer.size(); index += 2) {
            String function = answer.get(index);
            String place = answer.get(index + 1).replaceFirst(" \\(discriminator.*", "");
            if (place.matches(".*:[1-9]\\d*")) {
                lines.add(function + " (" + place + ')');
            } else {
                // In a stripped library the tool guesses the nearest exported name, and the loader does not.
                boolean isGuess = frame.file.contains(".so") && place.startsWith("??");
                lines.add(isGuess || function.equals("??") ? frame.toString() : frame.named(function));
            }
        }
        return lines;
    }

    /** The JDK takes SIGCHLD as it first starts a process, and only on a thread of the JVM's own is it kept from that. */
    private static String outputOf(List<String> command) {
        return CompletableFuture.supplyAsync(
                        () -> run(command), task -> Thread.ofPlatform().daemon().start(task))
                .join();
    }

    private static String run(List<String> command) {
        ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.DISCARD);
        builder.environment().keySet().removeAll(List.of("LD_PRELOAD", "DEBUGINFOD_URLS"));
        try (var output = builder.start().getInputStream()) {
            return new String(output.readAllBytes(), UTF_8);
        } catch (IOException notInstalled) {
            return "";
        }
    }

    /** {@code offset} is the address as the file has it. A name that is not known is empty. */
    private record Frame(long address, String file, long offset, String symbol) {
        boolean isOurs() {
            return file.contains("/libverbena-run");
        }

        String named(String function) {
            return function + " (" + file.substring(file.lastIndexOf('/') + 1) + "+0x" + Long.toHexString(offset) + ')';
        }

        @Override
        public String toString() {
            return named(symbol.isEmpty() ? "?" : symbol);
        }
    }
}
