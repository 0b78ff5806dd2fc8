package dev.verbena.iser.identity;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;

/**
 * What tells one disk from every other, from its copies, and from a later file with its inode number. It holds no device
 * number, since those change at a reboot. Each part is a word without spaces, or {@link #UNKNOWN}. Which parts are known can
 * differ between runs, as with and without native access.
 *
 * @param birth when the file was made
 * @param handle a hash of the kernel's file handle, or of the name that a device or a custom disk has for itself
 * @param place a hash of the path and the size, which counts only where neither of those two is known
 */
record Fingerprint(String inode, String birth, String handle, String place) {
    static final String UNKNOWN = "-";

    /** Their handles outlast a remount. They hold the inode's generation, and on Btrfs and ZFS tell snapshots apart. */
    private static final Set<String> LASTING_HANDLES =
            Set.of("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "nfs", "nfs4", "tmpfs");

    /** These make their inode numbers up at each mount. */
    private static final Set<String> NO_INODES = Set.of("vfat", "exfat", "msdos");

    /** These have no birth times, but a file never changes, so its date tells one build of the file system from the next. */
    private static final Set<String> IMMUTABLE = Set.of("squashfs", "erofs", "iso9660");

    /** Where sysfs has a device's own name, best first. */
    private static final List<String> DEVICE_NAMES =
            List.of("dm/uuid", "md/uuid", "wwid", "device/wwid", "serial", "device/serial", "device/cid");

    /** Linux dates files by a clock that moves in steps of up to 10 ms. */
    private static final Duration BIRTH_STEP = Duration.ofMillis(20);

    private static final int MAX_HANDLE = 128;

    static Fingerprint ofName(String name) {
        return new Fingerprint(UNKNOWN, UNKNOWN, hash(name), UNKNOWN);
    }

    static String hash(String text) {
        return HexFormat.of().toHexDigits(bitsOf(text));
    }

    static long bitsOf(String text) {
        return UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).getLeastSignificantBits();
    }

    boolean isOnlyAPlace() {
        return birth.equals(UNKNOWN) && handle.equals(UNKNOWN);
    }

    boolean matches(Fingerprint other) {
        boolean births = !birth.equals(UNKNOWN) && !other.birth.equals(UNKNOWN);
        boolean handles = !handle.equals(UNKNOWN) && !other.handle.equals(UNKNOWN);
        return inode.equals(other.inode)
                && (!births || birth.equals(other.birth))
                && (!handles || handle.equals(other.handle))
                && (births || handles || (!place.equals(UNKNOWN) && place.equals(other.place)));
    }

    /** Returns the parts that count. */
    String essence() {
        return String.join(" ", inode, birth, handle, isOnlyAPlace() ? place : UNKNOWN);
    }

    /** Takes that of a file or a block device. It opens neither, since closing one would drop this process's lock. */
    static Fingerprint of(Path path) throws IOException {
        return Files.isRegularFile(path) ? ofFile(path.toRealPath()) : ofDevice(path);
    }

    private static Fingerprint ofFile(Path file) throws IOException {
        String type = storeOf(file).map(FileStore::type).orElse("");
        boolean hasInode =
                file.getFileSystem().supportedFileAttributeViews().contains("unix") && !NO_INODES.contains(type);
        return new Fingerprint(
                hasInode
                        ? Long.toUnsignedString((long) Files.getAttribute(file, "unix:ino"))
                        : hash(file.toUri().toString()),
                birthOf(file),
                LASTING_HANDLES.contains(type) ? handleOf(file) : UNKNOWN,
                placeOf(
                        file,
                        Files.size(file) + (IMMUTABLE.contains(type) ? " " + Files.getLastModifiedTime(file) : "")));
    }

    private static Optional<FileStore> storeOf(Path file) {
        try {
            return Optional.of(Files.getFileStore(file));
        } catch (IOException notInTheMountTable) {
            return Optional.empty();
        }
    }

    private static String placeOf(Path path, String details) {
        return hash(path.toUri() + " " + details);
    }

    private static String birthOf(Path file) throws IOException {
        Instant birth = Files.readAttributes(file, BasicFileAttributes.class)
                .creationTime()
                .toInstant();
        if (birth.equals(Instant.EPOCH) || !keepsBirths(file)) {
            return UNKNOWN;
        }
        // Once this step of the clock is over, no file that inherits the inode can have the same birth.
        while (Duration.between(birth, Instant.now()).abs().compareTo(BIRTH_STEP) < 0) {
            LockSupport.parkNanos(BIRTH_STEP.toNanos() / 4);
        }
        return birth.toString();
    }

    /** The JDK gives the time of the last change where there is no birth time. A new file has the two equal in any case. */
    private static boolean keepsBirths(Path file) throws IOException {
        Optional<FileStore> store = storeOf(file);
        for (Path at = file; at != null && storeOf(at).equals(store); at = store.isEmpty() ? null : at.getParent()) {
            BasicFileAttributes times = Files.readAttributes(at, BasicFileAttributes.class);
            if (!times.creationTime().equals(times.lastModifiedTime())) {
                return true;
            }
        }
        return false;
    }

    private static String handleOf(Path file) {
        if (SystemCall.obstacle() != null) {
            return UNKNOWN;
        }
        // Its length and type come first.
        ByteBuffer handle = ByteBuffer.allocate(Long.BYTES + MAX_HANDLE).order(ByteOrder.nativeOrder());
        handle.putInt(0, MAX_HANDLE);
        long[] mountId = new long[1];
        if (SystemCall.NAME_TO_HANDLE_AT.callWith(Linux.AT_FDCWD, SystemCall.bytesOf(file), handle, mountId) < 0) {
            return UNKNOWN;
        }
        return hash(HexFormat.of().formatHex(handle.array(), Long.BYTES, Long.BYTES + handle.getInt(0)));
    }

    /** A device without a name of its own is known by the path that was given, which may be a link that udev keeps right. */
    private static Fingerprint ofDevice(Path path) throws IOException {
        long number = (long) Files.getAttribute(path, "unix:rdev");
        long major = (number >> 8 & 0xFFF) | (number >> 32 & 0xFFFF_F000L);
        long minor = (number & 0xFF) | (number >> 12 & 0xFFFF_FF00L);
        Path device = Path.of("/sys/dev/block", major + ":" + minor);
        long size = read(device, "size").map(Long::parseLong).orElse(0L) * 512;
        return ofSysfs(device)
                .orElse(new Fingerprint(
                        UNKNOWN, UNKNOWN, UNKNOWN, placeOf(path.toAbsolutePath(), Long.toString(size))));
    }

    static Optional<Fingerprint> ofSysfs(Path device) throws IOException {
        Optional<String> start = read(device, "start");
        if (start.isPresent()) {
            return ofSysfs(device.toRealPath().resolve("..")).map(whole -> within(whole, "part" + start.get()));
        }
        Optional<Path> backing =
                read(device, "loop/backing_file").map(Fingerprint::pathOf).filter(Files::exists);
        if (backing.isPresent()) {
            return Optional.of(within(
                    of(backing.get()), "loop" + read(device, "loop/offset").orElse("")));
        }
        return DEVICE_NAMES.stream()
                .flatMap(name -> read(device, name).stream())
                .findFirst()
                .map(name -> ofName("device " + name));
    }

    private static Fingerprint within(Fingerprint whole, String part) {
        return new Fingerprint(whole.inode() + '+' + part, whole.birth(), whole.handle(), whole.place());
    }

    /** A URI keeps the bytes of a name whatever the locale. */
    private static Path pathOf(String bytes) {
        String escaped = HexFormat.of().withPrefix("%").formatHex(bytes.getBytes(ISO_8859_1));
        return Path.of(URI.create("file:///" + escaped.replace("%2f", "/").replaceFirst("^/", "")));
    }

    private static Optional<String> read(Path device, String attribute) {
        try {
            return Optional.of(Files.readString(device.resolve(attribute), ISO_8859_1)
                            .strip())
                    .filter(text -> !text.isEmpty());
        } catch (IOException deviceHasNone) {
            return Optional.empty();
        }
    }
}
