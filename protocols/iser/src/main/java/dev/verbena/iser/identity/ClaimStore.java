package dev.verbena.iser.identity;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * All claims that are known, and the file {@code disks} of a state directory that keeps them. Its first line is
 * {@code verbena-disks 1}. Each other is a {@link NaaClaim}, or {@code changed NAME LAST} for a LUN that has had more than one disk,
 * where NAME is the one that follows from the LUN, and LAST is its last disk's, if that is known. The file is replaced whole, so
 * a crash leaves the old one or the new.
 */
final class ClaimStore {
    static final int MAX_CLAIMS = 16_384;

    private static final String FILE = "disks";
    private static final String HEADER = "verbena-disks 1";
    private static final String CHANGED = "changed ";
    private static final long UNKNOWN_NAME = 0;

    /** Oldest first. */
    final Map<Long, NaaClaim> claims = new LinkedHashMap<>();

    /** The name of each one's last disk, by the name that follows from the LUN. */
    private final Map<Long, Long> changedLuns = new LinkedHashMap<>();

    /** Adds what a state directory holds. One that cannot be reached holds nothing. */
    void load(Path directory) throws IOException {
        Path file = directory.resolve(FILE);
        if (!Files.exists(file)) {
            return;
        }
        List<String> lines = Files.readAllLines(file, ISO_8859_1);
        if (lines.isEmpty() || !lines.getFirst().equals(HEADER)) {
            throw unreadable(file, 1);
        }
        for (int at = 1; at < lines.size(); at++) {
            String line = lines.get(at);
            int number = at + 1;
            if (line.matches(CHANGED + "\\p{XDigit}{16}( \\p{XDigit}{16})?")) {
                String[] words = line.split(" ", -1);
                changedLuns.put(
                        HexFormat.fromHexDigitsToLong(words[1]),
                        words.length > 2 ? HexFormat.fromHexDigitsToLong(words[2]) : UNKNOWN_NAME);
            } else {
                learn(NaaClaim.parse(line).orElseThrow(() -> unreadable(file, number)));
            }
        }
    }

    private static IOException unreadable(Path file, int line) {
        return new IOException("line " + line + " of " + file
                + " is damaged, or is from a later release; mend the file, or move it away");
    }

    /** The first claim to a name holds. */
    void learn(NaaClaim claim) {
        claims.putIfAbsent(claim.name(), claim);
    }

    void put(NaaClaim claim) {
        claims.put(claim.name(), claim);
    }

    Optional<NaaClaim> claimTo(long name) {
        return Optional.ofNullable(claims.get(name));
    }

    boolean knowsLun(long nameOfLun) {
        return claims.containsKey(nameOfLun) || changedLuns.containsKey(nameOfLun);
    }

    /** Returns the name of the disk that a LUN had last, if that is known. A claim from a note does not tell. */
    Optional<Long> lastAt(long nameOfLun) {
        return Optional.ofNullable(changedLuns.get(nameOfLun))
                .or(() ->
                        claimTo(nameOfLun).filter(claim -> !claim.isFromNote()).map(NaaClaim::name))
                .filter(name -> name != UNKNOWN_NAME);
    }

    /** Notes which name a LUN has now, and returns whether it has ever had another than the one that follows from it. */
    boolean noteLun(long nameOfLun, long current) {
        if (current != nameOfLun || changedLuns.containsKey(nameOfLun)) {
            changedLuns.put(nameOfLun, current);
        }
        return changedLuns.containsKey(nameOfLun);
    }

    /** Drops the oldest claims that may go, as far as there are too many. */
    void trim(Predicate<NaaClaim> mayGo) {
        claims.values().stream()
                .filter(mayGo)
                .limit(Math.max(0, claims.size() - MAX_CLAIMS))
                .toList()
                .forEach(claim -> claims.remove(claim.name()));
    }

    /** The caller holds the directory's lock. */
    void save(Path directory) throws IOException {
        List<String> lines = new ArrayList<>(List.of(HEADER));
        claims.values().forEach(claim -> lines.add(claim.toLine()));
        changedLuns.forEach((name, last) -> lines.add(CHANGED + "%016x %016x".formatted(name, last)));
        Path file = directory.resolve(FILE);
        if (Files.exists(file) && Files.readAllLines(file, ISO_8859_1).equals(lines)) {
            return;
        }
        Path draft = directory.resolve(FILE + ".new");
        Files.writeString(draft, String.join("\n", lines) + '\n', ISO_8859_1, CREATE, WRITE, TRUNCATE_EXISTING, SYNC);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
        if (directory.getFileSystem().supportedFileAttributeViews().contains("posix")) {
            try (FileChannel channel = FileChannel.open(directory)) {
                channel.force(true);
            }
        }
    }
}
