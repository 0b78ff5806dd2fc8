package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.HexFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Copies with stores that bypass the cache. Thread-safe.
 *
 * <p>An ordinary store to a ring must first fetch each line from the cache of the core that last read it. Between cores that share no cache, that
 * makes a bulk transfer two to three times slower. Neither the JDK nor the C library offers such stores for less than megabytes, so this is the one
 * piece of machine code in Verbena. It needs only SSE2. Where it cannot run, or the source may be a file, the copy is an ordinary one.
 */
@SuppressWarnings("restricted")
public final class NonTemporalCopy {
    private static final int LINE = 64;

    /** {@code void copy(char *target, char *source, long sourceOffset, long bytes)} for x86-64. The target is one or more whole lines. */
    private static final String CODE = """
            f3 0f 1e fa     ;       endbr64
            48 01 d6        ;       add     rsi, rdx
            f3 0f 6f 06     ; line: movdqu  xmm0, [rsi]
            f3 0f 6f 4e 10  ;       movdqu  xmm1, [rsi + 16]
            f3 0f 6f 56 20  ;       movdqu  xmm2, [rsi + 32]
            f3 0f 6f 5e 30  ;       movdqu  xmm3, [rsi + 48]
            66 0f e7 07     ;       movntdq [rdi], xmm0
            66 0f e7 4f 10  ;       movntdq [rdi + 16], xmm1
            66 0f e7 57 20  ;       movntdq [rdi + 32], xmm2
            66 0f e7 5f 30  ;       movntdq [rdi + 48], xmm3
            48 83 c6 40     ;       add     rsi, 64
            48 83 c7 40     ;       add     rdi, 64
            48 83 e9 40     ;       sub     rcx, 64
            7f cc           ;       jg      line
            0f ae f8        ;       sfence
            c3              ;       ret
            """;

    private static final @Nullable MethodHandle COPY = link();

    private NonTemporalCopy() {}

    private static @Nullable MethodHandle link() {
        // With one core there is no other cache.
        if (!"amd64".equals(System.getProperty("os.arch"))
                || Runtime.getRuntime().availableProcessors() == 1) {
            return null;
        }
        byte[] code = HexFormat.of().parseHex(CODE.replaceAll(";.*|\\s", ""));
        Libc libc = Libc.ofThisThread();
        long page = libc.callLong(Libc.MMAP, 0, code.length, Libc.PROT_READ_WRITE, Libc.MAP_PRIVATE_ANONYMOUS, -1);
        if (page < 0) {
            return null;
        }
        MemorySegment function =
                MemorySegment.ofAddress(page).reinterpret(code.length).copyFrom(MemorySegment.ofArray(code));
        return libc.call(Libc.find("mprotect"), page, code.length, Libc.PROT_READ_EXEC) < 0
                ? null
                : Linker.nativeLinker()
                        .downcallHandle(function, FunctionDescriptor.ofVoid(JAVA_LONG, ADDRESS, JAVA_LONG, JAVA_LONG));
    }

    /** Copies as {@link MemorySegment#copy} does, to the native memory of a {@link SharedMemory}. Later stores are ordered behind these. */
    public static void copy(
            MemorySegment source, long sourceOffset, MemorySegment target, long targetOffset, int bytes) {
        int head = (int) -(target.address() + targetOffset) & (LINE - 1);
        int lines = (bytes - head) & -LINE;
        // The JVM survives the fault of a mapped file that was cut short only in its own copy.
        if (COPY == null || lines <= 0 || !AnonymousMemory.contains(source)) {
            MemorySegment.copy(source, sourceOffset, target, targetOffset, bytes);
            return;
        }
        Objects.checkFromIndexSize(sourceOffset, bytes, source.byteSize());
        Objects.checkFromIndexSize(targetOffset, bytes, target.byteSize());
        MemorySegment.copy(source, sourceOffset, target, targetOffset, head);
        try {
            COPY.invokeExact(target.address() + targetOffset + head, source, sourceOffset + head, (long) lines);
        } catch (Throwable thrown) {
            throw Libc.unchecked(thrown);
        }
        int done = head + lines;
        MemorySegment.copy(source, sourceOffset + done, target, targetOffset + done, bytes - done);
    }
}
