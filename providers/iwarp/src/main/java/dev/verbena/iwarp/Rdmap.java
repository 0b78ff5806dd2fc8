package dev.verbena.iwarp;

import dev.verbena.Opcode;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;

/** The opcodes, queues and bodies of RDMAP (RFC 5040, 4) and of its extensions (RFC 7306, 4 to 6). */
final class Rdmap {
    static final int WRITE = 0;
    static final int READ_REQUEST = 1;
    static final int READ_RESPONSE = 2;
    static final int SEND = 3;
    static final int SEND_INVALIDATE = 4;
    static final int SEND_SOLICITED = 5;
    static final int SEND_SOLICITED_INVALIDATE = 6;
    static final int TERMINATE = 7;
    static final int IMMEDIATE = 8;
    static final int IMMEDIATE_SOLICITED = 9;
    static final int ATOMIC_REQUEST = 10;
    static final int ATOMIC_RESPONSE = 11;

    static final int SEND_QUEUE = 0;
    static final int REQUEST_QUEUE = 1;
    static final int TERMINATE_QUEUE = 2;
    static final int ATOMIC_RESPONSE_QUEUE = 3;

    static final int IMMEDIATE_BYTES = 8;

    /** Peers check no STag in an empty message, but some adapters refuse 0. */
    static final int EMPTY_KEY = 1;

    /**
     * "VRBN" and 1: the tagged offset of Verbena's empty Writes, which other peers do not check (RFC 5041, 5.2). It says that the sender
     * takes FPDUs that span TCP segments.
     */
    static final long LARGE_FPDUS = 0x5652424E_0000_0001L;

    private Rdmap() {}

    static boolean isTagged(int opcode) {
        return opcode == WRITE || opcode == READ_RESPONSE;
    }

    static boolean isSend(int opcode) {
        return opcode >= SEND && opcode <= SEND_SOLICITED_INVALIDATE;
    }

    static int queueOf(int opcode) {
        return switch (opcode) {
            case READ_REQUEST, ATOMIC_REQUEST -> REQUEST_QUEUE;
            case TERMINATE -> TERMINATE_QUEUE;
            case ATOMIC_RESPONSE -> ATOMIC_RESPONSE_QUEUE;
            default -> SEND_QUEUE;
        };
    }

    /** Offsets in the body of a Read Request. */
    static final class ReadRequest {
        static final long SINK_KEY = 0;
        static final long SINK_OFFSET = 4;
        static final long LENGTH = 12;
        static final long SOURCE_KEY = 16;
        static final long SOURCE_OFFSET = 20;
        static final int BYTES = 28;

        private ReadRequest() {}

        static void write(MemorySegment out, int at, int sinkKey, long sinkOffset, long length, int key, long offset) {
            out.set(Fpdu.INT, at + SINK_KEY, sinkKey);
            out.set(Fpdu.LONG, at + SINK_OFFSET, sinkOffset);
            out.set(Fpdu.INT, at + LENGTH, (int) length);
            out.set(Fpdu.INT, at + SOURCE_KEY, key);
            out.set(Fpdu.LONG, at + SOURCE_OFFSET, offset);
        }
    }

    /** Offsets in the body of an Atomic Request. */
    static final class AtomicRequest {
        static final long OPERATION = 0;
        static final long ID = 4;
        static final long KEY = 8;
        static final long OFFSET = 12;
        static final long OPERAND = 20;
        static final long OPERAND_MASK = 28;
        static final long COMPARE = 36;
        static final long COMPARE_MASK = 44;
        static final int BYTES = 52;

        static final int OPERATION_MASK = 0xF;
        static final int FETCH_ADD = 0;
        static final int COMPARE_SWAP = 2;

        private AtomicRequest() {}

        static void write(MemorySegment out, int at, int id, WorkRequest request) {
            boolean adds = request.opcode() == Opcode.FETCH_AND_ADD;
            out.set(Fpdu.INT, at + OPERATION, adds ? FETCH_ADD : COMPARE_SWAP);
            out.set(Fpdu.INT, at + ID, id);
            out.set(Fpdu.INT, at + KEY, request.remoteKey());
            out.set(Fpdu.LONG, at + OFFSET, request.remoteAddress());
            out.set(Fpdu.LONG, at + OPERAND, request.operand());
            out.set(Fpdu.LONG, at + OPERAND_MASK, adds ? 0 : -1);
            out.set(Fpdu.LONG, at + COMPARE, adds ? 0 : request.expected());
            out.set(Fpdu.LONG, at + COMPARE_MASK, -1);
        }

        /** Returns the new value of {@code word} under a valid Atomic Request. */
        static long apply(MemorySegment in, int at, long word) {
            long operand = in.get(Fpdu.LONG, at + OPERAND);
            long mask = in.get(Fpdu.LONG, at + OPERAND_MASK);
            if ((in.get(Fpdu.INT, at + OPERATION) & OPERATION_MASK) == FETCH_ADD) {
                // The mask marks the top bit of each field. Adding without those bits lets no carry out of them.
                return ((word & ~mask) + (operand & ~mask)) ^ ((word ^ operand) & mask);
            }
            boolean equal = ((in.get(Fpdu.LONG, at + COMPARE) ^ word) & in.get(Fpdu.LONG, at + COMPARE_MASK)) == 0;
            return equal ? (word & ~mask) | (operand & mask) : word;
        }
    }

    /** Offsets in the body of an Atomic Response. */
    static final class AtomicResponse {
        static final long ID = 0;
        static final long VALUE = 4;
        static final int BYTES = 12;

        private AtomicResponse() {}
    }
}
