package dev.verbena.iser.identity;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.iser.scsi.DiskAttribute;
import dev.verbena.iser.scsi.FileDisk;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The claims in the {@link DiskAttribute} of an image and of its directory, which outlast the state directory. The image's
 * follows it to another directory. The directory's speaks for images that are read-only, absent or deleted. Each is lines of
 * {@link NaaClaim} without locations. The directory's goes on with lines of {@code target HASH}. Other lines are ignored.
 */
final class ClaimAttributes {
    /** Of each kind of line, about 2 KiB in all. On ext4 all attributes of a directory share 4 KiB, its ACLs among them. */
    static final int MAX_IN_DIRECTORY = 16;

    private ClaimAttributes() {}

    static List<NaaClaim> onImage(FileDisk image) {
        return parse(image.attribute());
    }

    static List<NaaClaim> inDirectoryOf(FileDisk image) {
        return image.isRegularFile() ? parse(DiskAttribute.read(directoryOf(image))) : List.of();
    }

    static void putOnImage(FileDisk image, NaaClaim claim) throws IOException {
        image.setAttribute(encode(List.of(claim.withoutLocation()), List.of()));
    }

    /**
     * Returns whether the claim is durably there.
     *
     * @param mayGo holds for the claims of which a full note drops the oldest. Without one, it takes no more
     */
    static boolean putInDirectoryOf(FileDisk image, NaaClaim claim, Predicate<NaaClaim> mayGo) {
        List<NaaClaim> claims = new ArrayList<>(inDirectoryOf(image));
        if (claims.stream()
                .anyMatch(one -> one.name() == claim.name() && one.owner().matches(claim.owner()))) {
            return true;
        }
        claims.removeIf(one -> one.name() == claim.name());
        if (claims.size() == MAX_IN_DIRECTORY) {
            claims.stream().filter(mayGo).findFirst().ifPresent(claims::remove);
        }
        claims.add(claim.withoutLocation());
        return claims.size() <= MAX_IN_DIRECTORY && writeInDirectoryOf(image, claims, targetLines(image));
    }

    /** Returns whether a target may have served an image of this directory under a name from another target. */
    static boolean mayKnowTarget(FileDisk image, String targetName) {
        List<String> targets = targetLines(image);
        return targets.size() == MAX_IN_DIRECTORY || targets.contains(lineOf(targetName));
    }

    static void putTargetInDirectoryOf(FileDisk image, String targetName) {
        if (!mayKnowTarget(image, targetName)) {
            List<String> targets = new ArrayList<>(targetLines(image));
            targets.add(lineOf(targetName));
            writeInDirectoryOf(image, inDirectoryOf(image), targets);
        }
    }

    private static String lineOf(String targetName) {
        return "target " + Fingerprint.hash(targetName);
    }

    private static List<String> targetLines(FileDisk image) {
        return new String(DiskAttribute.read(directoryOf(image)), US_ASCII)
                .lines()
                .filter(line -> line.matches("target \\p{XDigit}{16}"))
                .limit(MAX_IN_DIRECTORY)
                .toList();
    }

    private static boolean writeInDirectoryOf(FileDisk image, List<NaaClaim> claims, List<String> targets) {
        Path directory = directoryOf(image);
        if (!image.isRegularFile() || !DiskAttribute.write(directory, encode(claims, targets))) {
            return false;
        }
        try (FileChannel channel = FileChannel.open(directory)) {
            channel.force(true);
            return true;
        } catch (IOException e) {
            return false;
        }
    }

    private static Path directoryOf(FileDisk image) {
        return image.realPath.resolveSibling(".");
    }

    private static List<NaaClaim> parse(byte[] attribute) {
        return new String(attribute, US_ASCII)
                .lines()
                .limit(MAX_IN_DIRECTORY)
                .flatMap(line -> NaaClaim.parse(line).stream())
                .map(NaaClaim::withoutLocation)
                .toList();
    }

    private static byte[] encode(List<NaaClaim> claims, List<String> targets) {
        return Stream.concat(claims.stream().map(NaaClaim::toLine), targets.stream())
                .map(line -> line + '\n')
                .collect(Collectors.joining())
                .getBytes(US_ASCII);
    }
}
