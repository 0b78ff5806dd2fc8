package dev.verbena.iser.identity;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.iser.scsi.DiskAttribute;
import dev.verbena.iser.scsi.FileDisk;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * The claims in the {@link DiskAttribute} of an image and of its directory, which outlast the state directory. The image's
 * follows it to another directory. The directory's speaks for images that are read-only, absent or deleted. Each is lines of
 * {@link Claim} without locations, and other lines are ignored.
 */
final class Notes {
    /** About 1.5 KiB. On ext4 all attributes of a directory share 4 KiB, its ACLs among them. */
    static final int MAX_IN_DIRECTORY = 16;

    private Notes() {}

    static List<Claim> onImage(FileDisk image) {
        return parse(image.attribute());
    }

    static List<Claim> inDirectoryOf(FileDisk image) {
        return image.isRegularFile() ? parse(DiskAttribute.read(directoryOf(image))) : List.of();
    }

    static void putOnImage(FileDisk image, Claim claim) throws IOException {
        image.setAttribute(encode(List.of(claim.withoutLocation())));
    }

    /** Returns whether the claim is durably there. A full note takes no more. */
    static boolean putInDirectoryOf(FileDisk image, Claim claim) {
        List<Claim> claims = new ArrayList<>(inDirectoryOf(image));
        if (claims.stream()
                .anyMatch(one -> one.name() == claim.name() && one.owner().matches(claim.owner()))) {
            return true;
        }
        claims.removeIf(one -> one.name() == claim.name());
        claims.add(claim.withoutLocation());
        Path directory = directoryOf(image);
        if (!image.isRegularFile()
                || claims.size() > MAX_IN_DIRECTORY
                || !DiskAttribute.write(directory, encode(claims))) {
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
        return image.realPath().resolveSibling(".");
    }

    private static List<Claim> parse(byte[] attribute) {
        return new String(attribute, US_ASCII)
                .lines()
                .limit(MAX_IN_DIRECTORY)
                .flatMap(line -> Claim.parse(line).stream())
                .map(Claim::withoutLocation)
                .toList();
    }

    private static byte[] encode(List<Claim> claims) {
        return claims.stream()
                .map(claim -> claim.toLine() + '\n')
                .collect(Collectors.joining())
                .getBytes(US_ASCII);
    }
}
