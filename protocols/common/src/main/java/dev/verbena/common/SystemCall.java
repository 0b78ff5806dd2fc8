package dev.verbena.common;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.net.URLDecoder;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Linux's system calls, for what the JDK has no way to do. Each returns its result, or the negated error number. */
public enum SystemCall {
    BIND(49, 200),
    CLOSE(3, 57),
    EPOLL_CREATE1(291, 20),
    EPOLL_CTL(233, 21),
    EPOLL_PWAIT(281, 22),
    EVENTFD2(290, 19),
    FALLOCATE(285, 47),
    FCHMODAT(268, 53),
    FCHOWNAT(260, 54),
    FSTATFS(138, 44),
    FSYNC(74, 82),
    FTRUNCATE(77, 46),
    FUTEX(202, 98),
    GETDENTS64(217, 61),
    GETEUID(107, 175),
    GETXATTR(191, 8),
    IOCTL(16, 29),
    LINKAT(265, 37),
    LISTXATTR(194, 11),
    LSEEK(8, 62),
    MADVISE(28, 233),
    MKDIRAT(258, 34),
    MKNODAT(259, 33),
    MMAP(9, 222),
    MUNMAP(11, 215),
    NAME_TO_HANDLE_AT(303, 264),
    OPENAT(257, 56),
    OPENAT2(437, 437),
    PREAD64(17, 67),
    PREADV2(327, 286),
    PWRITE64(18, 68),
    PRLIMIT64(302, 261),
    READ(0, 63),
    READLINKAT(267, 78),
    REMOVEXATTR(197, 14),
    RENAMEAT(264, 38),
    SETXATTR(188, 5),
    SOCKET(41, 198),
    STATX(332, 291),
    SYMLINKAT(266, 36),
    SYNCFS(306, 267),
    UNLINKAT(263, 35),
    UTIMENSAT(280, 88),
    WRITE(1, 64);

    private final long number;

    SystemCall(int onX86, int onArm) {
        number = isArm() ? onArm : onX86;
    }

    public static boolean isArm() {
        return "aarch64".equals(System.getProperty("os.arch"));
    }

    /** Returns what these calls need and lack here, or null. */
    public static @Nullable String obstacle() {
        if (!"Linux".equals(System.getProperty("os.name"))
                || !(isArm() || "amd64".equals(System.getProperty("os.arch")))) {
            return "Linux on x86-64 or AArch64";
        }
        Module module = SystemCall.class.getModule();
        return module.isNativeAccessEnabled()
                ? null
                : "the JVM flag --enable-native-access=" + (module.isNamed() ? module.getName() : "ALL-UNNAMED");
    }

    /** Returns what has run out if an error number says that something has, or else null. */
    public static @Nullable String shortageOf(int error) {
        return switch (error) {
            case Linux.ENOMEM, Linux.ENOBUFS -> "the system is out of memory";
            case Linux.ENFILE -> "the system has too many open files";
            case Linux.EMFILE -> "this process has too many open files; raise 'ulimit -n'";
            default -> null;
        };
    }

    /** Returns a path as the system knows it, whatever the locale. A URI has its own bytes. */
    public static byte[] bytesOf(Path path) {
        String encoded = path.toAbsolutePath().toUri().getRawPath();
        return URLDecoder.decode(encoded.replace("+", "%2B"), ISO_8859_1).getBytes(ISO_8859_1);
    }

    /**
     * Makes a call with arguments from the heap. A {@code String} or {@code byte[]} becomes a C string. A {@code long[]} or a heap {@code
     * ByteBuffer} becomes a structure, and gets what the system writes to it.
     */
    public long callWith(Object... arguments) {
        long[] words = new long[6];
        List<Runnable> copiesBack = new ArrayList<>(1);
        try (Arena arena = Arena.ofConfined()) {
            for (int index = 0; index < arguments.length; index++) {
                words[index] = switch (arguments[index]) {
                    case Number value -> value.longValue();
                    case String text -> arena.allocateFrom(text).address();
                    case byte[] text ->
                        arena.allocate(text.length + 1L)
                                .copyFrom(MemorySegment.ofArray(text))
                                .address();
                    case Object structure -> {
                        MemorySegment heap = structure instanceof long[] array
                                ? MemorySegment.ofArray(array)
                                : MemorySegment.ofBuffer((ByteBuffer) structure);
                        MemorySegment copy =
                                arena.allocate(heap.byteSize(), Long.BYTES).copyFrom(heap);
                        copiesBack.add(() -> heap.copyFrom(copy));
                        yield copy.address();
                    }
                };
            }
            long result = call(words[0], MemorySegment.ofAddress(words[1]), words[2], words[3], words[4], words[5]);
            copiesBack.forEach(Runnable::run);
            return result;
        }
    }

    public long call(long first) {
        return call(first, 0, 0, 0, 0);
    }

    public long call(long first, long second, long third) {
        return call(first, second, third, 0, 0);
    }

    public long call(long first, long second, long third, long fourth, long fifth) {
        return call(first, MemorySegment.ofAddress(second), third, fourth, fifth);
    }

    /** Keeps the native memory that is the second argument alive during the call. */
    public long call(long first, MemorySegment second, long third, long fourth, long fifth) {
        return call(first, second, third, fourth, fifth, 0);
    }

    public long call(long first, MemorySegment second, long third, long fourth, long fifth, long sixth) {
        MemorySegment state = Binding.STATE.get();
        try {
            while (true) {
                long result =
                        (long) Binding.SYSCALL.invokeExact(state, number, first, second, third, fourth, fifth, sixth);
                if (result != -1) {
                    return result;
                }
                int error = state.get(JAVA_INT, Binding.ERRNO_AT);
                if (error != Linux.EINTR || this == CLOSE) {
                    return -error;
                }
            }
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new LinkageError("syscall is bound wrongly", e);
        }
    }

    @SuppressWarnings("restricted")
    private static final class Binding {
        static final MemoryLayout STATE_LAYOUT = Linker.Option.captureStateLayout();
        static final long ERRNO_AT = STATE_LAYOUT.byteOffset(MemoryLayout.PathElement.groupElement("errno"));
        static final ThreadLocal<MemorySegment> STATE =
                ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(STATE_LAYOUT));
        static final MethodHandle SYSCALL = Linker.nativeLinker()
                .downcallHandle(
                        Linker.nativeLinker().defaultLookup().findOrThrow("syscall"),
                        FunctionDescriptor.of(
                                JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                        Linker.Option.firstVariadicArg(1),
                        Linker.Option.captureCallState("errno"));
    }
}
