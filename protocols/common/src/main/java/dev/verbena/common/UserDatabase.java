package dev.verbena.common;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.List;
import java.util.stream.IntStream;

/** The system's users and groups, as the C library finds them. It needs {@linkplain SystemCall#obstacle native access}. */
@SuppressWarnings("restricted")
final class UserDatabase {
    // struct passwd, on 64-bit Linux
    private static final int PASSWD_BYTES = 48;
    private static final int PW_NAME = 0;
    private static final int PW_GID = 20;

    private static final int TEXT_BYTES = 65_536;
    private static final int NGROUPS_MAX = 65_536;

    private static final MethodHandle GETPWUID_R = bind("getpwuid_r", JAVA_INT, ADDRESS, ADDRESS, JAVA_LONG, ADDRESS);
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
            int error = (int) GETPWUID_R.invokeExact(uid, entry, arena.allocate(TEXT_BYTES), (long) TEXT_BYTES, found);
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
