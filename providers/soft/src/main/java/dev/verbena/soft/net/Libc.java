package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.net.BindException;
import java.net.ConnectException;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.util.Optional;

/**
 * The C library's socket calls, on 64-bit Linux. Each returns what the kernel would: a result, or minus the error
 * number. An instance has one place for {@code errno}, so it serves one thread at a time.
 */
@SuppressWarnings("restricted")
final class Libc {
    static final int EINTR = 4;
    static final int EIO = 5;
    static final int EAGAIN = 11;
    static final int EFAULT = 14;
    static final int EINVAL = 22;
    static final int EMSGSIZE = 90;
    static final int ECONNABORTED = 103;
    static final int ECONNREFUSED = 111;
    static final int EISCONN = 106;
    static final int EALREADY = 114;
    static final int EINPROGRESS = 115;

    static final int PROT_READ_WRITE = 1 | 2;
    static final int PROT_READ_EXEC = 1 | 4;
    static final int MAP_SHARED = 0x01;
    static final int MAP_PRIVATE_ANONYMOUS = 0x02 | 0x20;

    private static final int EACCES = 13;
    private static final int EADDRINUSE = 98;
    private static final int EADDRNOTAVAIL = 99;
    private static final int ENETUNREACH = 101;
    private static final int EHOSTUNREACH = 113;

    private static final Linker LINKER = Linker.nativeLinker();

    /**
     * One shape for every function, because each shape costs start-up time. On x86-64 and AArch64 all six arguments
     * travel in registers, and a function ignores those that it does not take. The sixth is always 0.
     */
    private static final FunctionDescriptor SHAPE =
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);

    private static final MethodHandle CALL = LINKER.downcallHandle(SHAPE, Linker.Option.captureCallState("errno"));
    private static final MethodHandle CALL_WITHOUT_ERRNO = LINKER.downcallHandle(SHAPE);

    private static final long ERRNO =
            Linker.Option.captureStateLayout().byteOffset(MemoryLayout.PathElement.groupElement("errno"));

    static final MemorySegment SOCKET = find("socket");
    static final MemorySegment BIND = find("bind");
    static final MemorySegment LISTEN = find("listen");
    static final MemorySegment ACCEPT4 = find("accept4");
    static final MemorySegment CONNECT = find("connect");
    static final MemorySegment SHUTDOWN = find("shutdown");
    static final MemorySegment CLOSE = find("close");
    static final MemorySegment GETSOCKNAME = find("getsockname");
    static final MemorySegment SETSOCKOPT = find("setsockopt");
    static final MemorySegment GETSOCKOPT = find("getsockopt");
    static final MemorySegment IOCTL = find("ioctl");
    static final MemorySegment RECV = find("recv");
    static final MemorySegment RECVMSG = find("recvmsg");
    static final MemorySegment SEND = find("send");
    static final MemorySegment SENDMSG = find("sendmsg");
    static final MemorySegment RECVMMSG = find("recvmmsg");
    static final MemorySegment SENDMMSG = find("sendmmsg");
    static final MemorySegment READ = find("read");
    static final MemorySegment WRITE = find("write");
    static final MemorySegment EVENTFD = find("eventfd");
    static final MemorySegment EPOLL_CREATE1 = find("epoll_create1");
    static final MemorySegment EPOLL_CTL = find("epoll_ctl");
    static final MemorySegment EPOLL_WAIT = find("epoll_wait");
    static final MemorySegment PPOLL = find("ppoll");
    static final MemorySegment MMAP = find("mmap");
    static final MemorySegment SCHED_YIELD = find("sched_yield");

    /** glibc has had it since 2.27. */
    static final Optional<MemorySegment> MEMFD_CREATE = LINKER.defaultLookup().find("memfd_create");

    private static final MemorySegment STRERROR = find("strerror");
    private static final ThreadLocal<Libc> OF_THREAD = ThreadLocal.withInitial(() -> new Libc(Arena.ofAuto()));

    private final MemorySegment state;

    /** Keeps an automatic arena alive. */
    @SuppressWarnings("UnusedVariable")
    private final MemorySegment place;

    /** Takes the place for {@code errno} from memory that outlives this. */
    Libc(Arena arena) {
        place = arena.allocate(Linker.Option.captureStateLayout());
        // Without a scope, a call has no reference count to raise.
        state = MemorySegment.ofAddress(place.address()).reinterpret(place.byteSize());
    }

    /** For calls that are not a worker's. */
    static Libc ofThisThread() {
        return OF_THREAD.get();
    }

    static MemorySegment find(String name) {
        return LINKER.defaultLookup().findOrThrow(name);
    }

    /** Calls a function whose result fits an {@code int}. */
    int call(MemorySegment function, long a, long b, long c, long d, long e) {
        int result = (int) invoke(function, a, b, c, d, e);
        return result >= 0 ? result : -state.get(JAVA_INT, ERRNO);
    }

    /** Calls a function that returns an address or an offset. */
    long callLong(MemorySegment function, long a, long b, long c, long d, long e) {
        long result = invoke(function, a, b, c, d, e);
        return result >= 0 ? result : -state.get(JAVA_INT, ERRNO);
    }

    int call(MemorySegment function, long a, long b, long c) {
        return call(function, a, b, c, 0, 0);
    }

    /** Returns -1 for any error. Capturing {@code errno} allocates unless the JIT sees through it, and this never does. */
    static int callWithoutErrno(MemorySegment function, long a, long b, long c, long d) {
        return callWithoutErrno(function, a, b, c, d, 0);
    }

    static int callWithoutErrno(MemorySegment function, long a, long b, long c, long d, long e) {
        try {
            return (int) (long) CALL_WITHOUT_ERRNO.invokeExact(function, a, b, c, d, e, 0L);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    private long invoke(MemorySegment function, long a, long b, long c, long d, long e) {
        try {
            return (long) CALL.invokeExact(function, state, a, b, c, d, e, 0L);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** Passes on what a downcall has thrown, which is never a checked exception. */
    static Error unchecked(Throwable thrown) {
        if (thrown instanceof RuntimeException exception) {
            throw exception;
        }
        return thrown instanceof Error error ? error : new AssertionError(thrown);
    }

    /** Sends or receives on a socket that blocks. The memory stays alive meanwhile, however long that is. */
    int move(MemorySegment function, int socket, MemorySegment memory, int flags) throws IOException {
        try {
            while (true) {
                int result = (int)
                        (long) Blocking.CALL.invokeExact(function, state, socket, memory, memory.byteSize(), flags);
                if (result >= 0 || state.get(JAVA_INT, ERRNO) != EINTR) {
                    return check(result >= 0 ? result : -state.get(JAVA_INT, ERRNO));
                }
            }
        } catch (IOException failed) {
            throw failed;
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** Returns a result, or throws what NIO would throw for the error. */
    int check(int result) throws IOException {
        if (result >= 0) {
            return result;
        }
        String text = MemorySegment.ofAddress(invoke(STRERROR, -result, 0, 0, 0, 0))
                .reinterpret(Integer.MAX_VALUE)
                .getString(0);
        throw switch (-result) {
            case ECONNREFUSED -> new ConnectException(text);
            case ENETUNREACH, EHOSTUNREACH -> new NoRouteToHostException(text);
            case EADDRINUSE, EADDRNOTAVAIL, EACCES -> new BindException(text);
            default -> new SocketException(text);
        };
    }

    private static final class Blocking {
        static final MethodHandle CALL = LINKER.downcallHandle(
                FunctionDescriptor.of(JAVA_LONG, JAVA_INT, ValueLayout.ADDRESS, JAVA_LONG, JAVA_INT),
                Linker.Option.captureCallState("errno"));
    }
}
