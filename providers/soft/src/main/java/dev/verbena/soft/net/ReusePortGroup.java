package dev.verbena.soft.net;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * The sockets that share one UDP port by {@code SO_REUSEPORT}, and the classic BPF program that steers each datagram to one of them. One
 * thread at a time may bind with it, and its sockets close together.
 *
 * <p>The first socket binds exclusively, so no group can form on another's port. Steering is not exact: the first datagram of a GSO or GRO
 * batch decides for all, and a kernel that refuses the program chooses by the sender.
 */
public final class ReusePortGroup {
    // The opcodes of linux/bpf_common.h that take a constant. Loads count from the start of the UDP payload.
    public static final int LOAD_WORD = 0x20;
    public static final int LOAD_HALF = 0x28;
    public static final int AND = 0x54;
    public static final int SHIFT_RIGHT = 0x74;
    public static final int DIVIDE = 0x34;

    private static final int JUMP_IF_EQUAL = 0x15;
    private static final int RETURN = 0x06;

    private final long[] keyProgram;

    /** In the order of binding, by which the kernel numbers the sockets. */
    private final List<Integer> keys = new ArrayList<>();

    /** The program leaves the key of a datagram's socket in the accumulator. A datagram without one goes to the first socket. */
    public ReusePortGroup(long... keyProgram) {
        this.keyProgram = keyProgram.clone();
    }

    /** Returns a {@code struct sock_filter}, on a little-endian machine. */
    public static long instruction(int opcode, int constant) {
        return (long) constant << Integer.SIZE | opcode;
    }

    /** Returns an instruction that skips some others unless the accumulator equals a constant. */
    public static long skipUnlessEqual(int constant, int skipped) {
        return instruction(skipped << 24 | JUMP_IF_EQUAL, constant);
    }

    boolean isEmpty() {
        return keys.isEmpty();
    }

    /** Notes a socket that has been bound, and returns the whole program for the sockets so far. */
    long[] add(int key) {
        keys.add(key);
        LongStream.Builder program = LongStream.builder();
        LongStream.of(keyProgram).forEach(program);
        for (int index = 1; index < keys.size(); index++) {
            program.add(skipUnlessEqual(keys.get(index), 1)).add(instruction(RETURN, index));
        }
        return program.add(instruction(RETURN, 0)).build().toArray();
    }
}
