package dev.verbena.iwarp;

import dev.verbena.soft.Cursor;
import dev.verbena.soft.net.IoVector;
import java.lang.foreign.MemorySegment;

/** Lays FPDUs out in the device's outgoing vector, for one system call. */
final class FpduBatch {
    /** The most bytes in one write. More would only wait in the socket's buffer and leave the CPU's cache. */
    private static final int MAX_BYTES = 1 << 20;

    private static final int MAX_FPDU = Fpdu.UNTAGGED_HEADER + Fpdu.MAX_PAYLOAD + Fpdu.MAX_TRAILER;

    /** Vector entries for one FPDU: a header and 32 SGEs, with a run of copied bytes between any two. */
    private static final int MAX_PIECES_OF_FPDU = 66;

    final Cursor source = new Cursor();

    private final WorkerBuffers buffers;
    final IoVector out;
    private final boolean crc;
    private int fpduAt;

    FpduBatch(WorkerBuffers buffers, boolean crc) {
        this.buffers = buffers;
        this.out = buffers.out;
        this.crc = crc;
    }

    MemorySegment staging() {
        return out.staging();
    }

    /** Returns whether any FPDU would fit. */
    boolean hasRoom(int room) {
        return out.length() < MAX_BYTES
                && out.length() <= room - MAX_FPDU
                && out.stagingLeft() >= MAX_FPDU
                && out.pieces() + MAX_PIECES_OF_FPDU <= IoVector.MAX_PIECES;
    }

    /** Adds a tagged FPDU, whose payload comes from {@link #source}. */
    void addTagged(int opcode, boolean last, int payload, int key, long offset) {
        fpduAt = out.stage(Fpdu.TAGGED_HEADER);
        Fpdu.writeTagged(staging(), fpduAt, opcode, last, payload, key, offset);
        addPayload(payload);
        seal(Fpdu.TAGGED_HEADER, payload);
    }

    /** Adds an untagged FPDU of a Send, whose payload comes from {@link #source}. */
    void addSend(int opcode, boolean last, int payload, int key, int msn, long offset) {
        fpduAt = out.stage(Fpdu.UNTAGGED_HEADER);
        Fpdu.writeUntagged(staging(), fpduAt, opcode, last, payload, key, msn, offset);
        addPayload(payload);
        seal(Fpdu.UNTAGGED_HEADER, payload);
    }

    /** Starts an RDMAP control message. Returns where in {@link #staging} to write its body before {@link #endBody}. */
    int beginBody(int opcode, int bytes, int msn) {
        fpduAt = out.stage(Fpdu.UNTAGGED_HEADER + bytes);
        Fpdu.writeUntagged(staging(), fpduAt, opcode, true, bytes, 0, msn, 0);
        return fpduAt + Fpdu.UNTAGGED_HEADER;
    }

    void endBody(int bytes) {
        seal(Fpdu.UNTAGGED_HEADER, bytes);
    }

    private void addPayload(int payload) {
        for (int done = 0, step; done < payload; done += step) {
            step = (int) source.stepOf(payload - done);
            // A CRC must be of the bytes that are sent, and memory under a Read may change at any time.
            if (!crc && buffers.movesDirectly(source.memory(), step)) {
                out.refer(source.memory(), source.offset(), step);
            } else {
                MemorySegment.copy(source.memory(), source.offset(), staging(), out.stage(step), step);
            }
            source.advance(step);
        }
    }

    private void seal(int header, int payload) {
        int trailer = Fpdu.trailerAfter(payload);
        int at = out.stage(trailer);
        // Zeroes the padding, which is shorter than this word.
        staging().set(Fpdu.INT, at, 0);
        int covered = header + payload + trailer - Fpdu.CRC_BYTES;
        staging().set(Fpdu.CRC, (long) at + trailer - Fpdu.CRC_BYTES, crc ? buffers.crcOf(out, fpduAt, covered) : 0);
    }
}
