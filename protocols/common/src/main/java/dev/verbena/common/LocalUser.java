package dev.verbena.common;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A user of this machine who is not root, and what the kernel would let that user open. Thread-safe.
 *
 * <p>The groups are those of the user database, whatever the peer claims. They are read once, by the first call that needs
 * them, which may wait for a name service. A user with no entry there could be in any group, and so gets only what would be
 * granted both inside and outside each group.
 */
public final class LocalUser {
    public static final int READ = 4;
    public static final int WRITE = 2;
    public static final int SEARCH = 1;

    private static final int GROUP_BITS = 0b000_111_000;
    private static final int OWNER_SHIFT = 6;

    private final int uid;
    private volatile @Nullable List<Integer> groups;

    public LocalUser(int uid) {
        this.uid = uid;
    }

    /** Takes the groups as given, in the form of {@link #groups}. */
    public LocalUser(int uid, List<Integer> groups) {
        this.uid = uid;
        this.groups = List.copyOf(groups);
    }

    public int uid() {
        return uid;
    }

    /** Returns the groups, with the primary one first. It is empty if they are not known. */
    public List<Integer> groups() {
        List<Integer> known = groups;
        if (known == null) {
            known = UserDatabase.groupsOf(uid);
            groups = known;
        }
        return known;
    }

    /**
     * Returns whether the user may search each directory of a file's real path, and has some rights to the file. It needs
     * {@linkplain SystemCall#obstacle native access}.
     *
     * <p>The user may be able to rename those directories meanwhile. So this walks the path by descriptors, judges each directory that it
     * really passes through, and must arrive at the same file. Name an open file by its link in {@code /proc/self/fd}, which no rename moves.
     *
     * @param wanted a sum of {@link #READ}, {@link #WRITE} and {@link #SEARCH}, or 0 to ask only about the way there
     * @throws IOException if the server itself cannot examine the path
     */
    public boolean mayOpen(Path file, int wanted) throws IOException {
        String real = new String(SystemCall.bytesOf(file.toRealPath()), ISO_8859_1);
        long reached = openPath(Linux.AT_FDCWD, "/", file);
        try {
            for (String name : real.split("/", -1)) {
                if (name.isEmpty()) {
                    continue;
                }
                if (!hasRights(linkTo(reached), SEARCH)) {
                    return false;
                }
                long directory = reached;
                reached = openPath(directory, name, file);
                SystemCall.CLOSE.call(directory);
            }
            return Files.isSameFile(linkTo(reached), file) && hasRights(linkTo(reached), wanted);
        } finally {
            SystemCall.CLOSE.call(reached);
        }
    }

    /** Closing a descriptor of this kind keeps the process's locks on the file. */
    private static long openPath(long directory, String name, Path towards) throws IOException {
        long descriptor = SystemCall.OPENAT.callWith(
                directory, name.getBytes(ISO_8859_1), Linux.O_PATH | Linux.O_NOFOLLOW | Linux.O_CLOEXEC);
        if (descriptor < 0) {
            throw new IOException("cannot follow the path of " + towards + ": "
                    + requireNonNullElse(SystemCall.shortageOf((int) -descriptor), "error " + -descriptor));
        }
        return descriptor;
    }

    private static Path linkTo(long descriptor) {
        return Path.of("/proc/self/fd/" + descriptor);
    }

    private boolean hasRights(Path file, int wanted) throws IOException {
        Map<String, Object> status = Files.readAttributes(file, "unix:uid,gid,mode");
        byte[] attribute = PosixAcl.read(
                SystemCall.bytesOf(file),
                PosixAcl.ACCESS_ATTRIBUTE,
                error -> new IOException("cannot read the ACL of " + file + ": error " + error));
        return permits(
                (int) status.getOrDefault("uid", -1),
                (int) status.getOrDefault("gid", -1),
                (int) status.getOrDefault("mode", 0),
                PosixAcl.decode(attribute).orElse(null),
                wanted);
    }

    /** The kernel's check of one file, given its owner, group, mode and access ACL. */
    public boolean permits(int owner, int group, int mode, @Nullable PosixAcl acl, int wanted) {
        if (owner == uid) {
            return (mode >> OWNER_SHIFT & wanted) == wanted;
        }
        PosixAcl rules = acl == null || (mode & GROUP_BITS) == 0 ? PosixAcl.ofMode(mode) : acl;
        List<Integer> known = groups();
        if (!known.isEmpty()) {
            return rules.permits(uid, known::contains, group, wanted);
        }
        // More groups only add to what one group grants, so the worst cases are no group and each single one.
        return rules.permits(uid, _ -> false, group, wanted)
                && rules.permits(uid, id -> id == group, group, wanted)
                && rules.entries().stream()
                        .filter(entry -> entry.tag() == PosixAcl.Tag.GROUP)
                        .allMatch(entry -> rules.permits(uid, id -> id == entry.id(), group, wanted));
    }

    @Override
    public String toString() {
        return "uid " + Integer.toUnsignedString(uid);
    }

    /** The system's users and groups, as the C library finds them. It needs {@linkplain SystemCall#obstacle native access}. */
    @SuppressWarnings("restricted")
    private static final class UserDatabase {
        // struct passwd, on 64-bit Linux
        private static final int PASSWD_BYTES = 48;
        private static final int PW_NAME = 0;
        private static final int PW_GID = 20;

        private static final int TEXT_BYTES = 65_536;
        private static final int NGROUPS_MAX = 65_536;

        private static final MethodHandle GETPWUID_R =
                bind("getpwuid_r", JAVA_INT, ADDRESS, ADDRESS, JAVA_LONG, ADDRESS);
        private static final MethodHandle GETGROUPLIST = bind("getgrouplist", ADDRESS, JAVA_INT, ADDRESS, ADDRESS);

        private UserDatabase() {}

        private static MethodHandle bind(String name, MemoryLayout... arguments) {
            Linker linker = Linker.nativeLinker();
            return linker.downcallHandle(
                    linker.defaultLookup().findOrThrow(name), FunctionDescriptor.of(JAVA_INT, arguments));
        }

        /** Returns a user's groups, the primary one first, or none if the user is not found. May wait for a name service. */
        static List<Integer> groupsOf(int uid) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment entry = arena.allocate(PASSWD_BYTES, Long.BYTES);
                MemorySegment found = arena.allocate(ADDRESS);
                int error =
                        (int) GETPWUID_R.invokeExact(uid, entry, arena.allocate(TEXT_BYTES), (long) TEXT_BYTES, found);
                if (error != 0 || found.get(ADDRESS, 0).address() == 0) {
                    return List.of();
                }
                int primary = entry.get(JAVA_INT, PW_GID);
                MemorySegment groups = arena.allocate(JAVA_INT, NGROUPS_MAX);
                MemorySegment room = arena.allocateFrom(JAVA_INT, NGROUPS_MAX);
                int count = (int) GETGROUPLIST.invokeExact(entry.get(ADDRESS, PW_NAME), primary, groups, room);
                if (count < 0) {
                    return List.of();
                }
                IntStream all = IntStream.range(0, count).map(index -> groups.getAtIndex(JAVA_INT, index));
                return IntStream.concat(IntStream.of(primary), all)
                        .distinct()
                        .boxed()
                        .toList();
            } catch (RuntimeException | Error e) {
                throw e;
            } catch (Throwable e) {
                throw new LinkageError("the user database is bound wrongly", e);
            }
        }
    }
}
