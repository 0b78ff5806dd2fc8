package dev.verbena.cli.file;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Linux;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.SystemCall;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** The mode, owner, ACL and extended attributes of a file of this machine. Only Linux shows the last two. */
final class LocalFileAttributes implements FileAccess.Accessor, AutoCloseable {
    private static final boolean LINUX = "Linux".equals(System.getProperty("os.name"));

    /** O_WRONLY, O_CREAT, O_EXCL and O_CLOEXEC. */
    private static final int CREATE_NEW = 01 | 0100 | 0200 | 02000000;

    private static final int XATTR_LIST_MAX = 65_536;

    /** The ACL is part of {@link FileAccess}. The other attributes here describe the old contents. */
    private static final Set<String> NOT_COPIED =
            Set.of(PosixAcl.ACCESS_ATTRIBUTE, "security.capability", "security.ima", "security.evm");

    final Path path;

    private final long descriptor;

    private LocalFileAttributes(Path path, long descriptor) {
        this.path = path;
        this.descriptor = descriptor;
    }

    static LocalFileAttributes of(Path path) throws IOException {
        String obstacle = LINUX ? SystemCall.obstacle() : null;
        if (obstacle != null) {
            throw FileAccess.cannotKeep("ACL", new IOException("reading it needs " + obstacle));
        }
        return new LocalFileAttributes(path, -1);
    }

    /**
     * Creates an empty file for its owner alone. On Linux it is reached through its descriptor from then on. Whoever
     * can write to the directory could otherwise put a link in its place, and be given the file behind that.
     */
    static LocalFileAttributes create(Path path) throws IOException {
        if (!LINUX) {
            return of(Files.createFile(path, LocalFiles.permissionsOf(FileAccess.PRIVATE)));
        }
        try (Arena arena = Arena.ofConfined()) {
            long descriptor = check(
                    SystemCall.OPENAT.call(Linux.AT_FDCWD, textOf(arena, path), CREATE_NEW, FileAccess.PRIVATE, 0));
            return new LocalFileAttributes(Path.of("/proc/self/fd/" + descriptor), descriptor);
        }
    }

    @Override
    public FileAccess access() throws IOException {
        Map<String, Object> file = Files.readAttributes(path, "unix:mode,uid,gid");
        return new FileAccess(
                numberOf(file, "mode") & 07777,
                numberOf(file, "uid"),
                numberOf(file, "gid"),
                LINUX ? PosixAcl.decode(attribute(PosixAcl.ACCESS_ATTRIBUTE)) : Optional.empty());
    }

    private static int numberOf(Map<String, Object> attributes, String name) {
        return (int) Objects.requireNonNull(attributes.get(name));
    }

    @Override
    public void setOwner(int uid, int gid) throws IOException {
        Files.setAttribute(path, "unix:uid", uid);
        Files.setAttribute(path, "unix:gid", gid);
    }

    /** Linux removes an ACL that is set to no bytes. */
    @Override
    public void setAcl(Optional<PosixAcl> acl) throws IOException {
        setAttribute(PosixAcl.ACCESS_ATTRIBUTE, acl.map(PosixAcl::encode).orElseGet(() -> new byte[0]));
    }

    @Override
    public void setMode(int mode) throws IOException {
        Files.setAttribute(path, "unix:mode", mode);
    }

    /** Some of them decide access too: an NFSv4 ACL, a label of SELinux, and the note of an owner in an export. */
    void copyAttributesTo(LocalFileAttributes copy) throws IOException {
        List<String> present = copy.attributeNames();
        for (String name : attributeNames()) {
            try {
                if (!NOT_COPIED.contains(name)
                        && !(present.contains(name) && Arrays.equals(attribute(name), copy.attribute(name)))) {
                    copy.setAttribute(name, attribute(name));
                }
            } catch (IOException e) {
                throw FileAccess.cannotKeep("extended attribute " + name, e);
            }
        }
    }

    private List<String> attributeNames() throws IOException {
        if (!LINUX) {
            return List.of();
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment names = arena.allocate(XATTR_LIST_MAX);
            long length = SystemCall.LISTXATTR.call(textOf(arena, path).address(), names, XATTR_LIST_MAX, 0, 0);
            return length == 0 || length == -Linux.EOPNOTSUPP
                    ? List.of()
                    : List.of(new String(names.asSlice(0, check(length) - 1).toArray(JAVA_BYTE), UTF_8)
                            .split("\0", -1));
        }
    }

    private byte[] attribute(String name) throws IOException {
        return PosixAcl.read(SystemCall.bytesOf(path), name, LocalFileAttributes::failure);
    }

    private void setAttribute(String name, byte[] value) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            check(SystemCall.SETXATTR.call(
                    textOf(arena, path).address(),
                    arena.allocateFrom(name),
                    arena.allocateFrom(JAVA_BYTE, value).address(),
                    value.length,
                    0));
        }
    }

    private static MemorySegment textOf(Arena arena, Path path) {
        byte[] bytes = SystemCall.bytesOf(path);
        return arena.allocateFrom(JAVA_BYTE, Arrays.copyOf(bytes, bytes.length + 1));
    }

    private static long check(long result) throws IOException {
        if (result < 0) {
            throw failure((int) -result);
        }
        return result;
    }

    private static IOException failure(int error) {
        return new IOException(
                switch (error) {
                    case 1 -> "operation not permitted";
                    case 2 -> "no such file or directory";
                    case 13 -> "permission denied";
                    case 28 -> "no space is left on the device";
                    case 30 -> "the file system is read-only";
                    case 36 -> "the path is too long";
                    case Linux.EOPNOTSUPP -> "the file system does not support it";
                    case 122 -> "the quota is exceeded";
                    default -> Objects.requireNonNullElse(SystemCall.shortageOf(error), "system error " + error);
                });
    }

    @Override
    public void close() {
        if (descriptor >= 0) {
            var _ = SystemCall.CLOSE.call(descriptor);
        }
    }
}
