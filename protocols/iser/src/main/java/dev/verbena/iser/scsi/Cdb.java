package dev.verbena.iser.scsi;

import dev.verbena.iser.ScsiException;
import java.nio.ByteBuffer;

/** A command descriptor block. Where its address and its length lie follows from its size (SPC-4, 4.2.5). */
record Cdb(ScsiOperation operation, ByteBuffer bytes) {
    int byteAt(int at) {
        return Byte.toUnsignedInt(bytes.get(at));
    }

    int shortAt(int at) {
        return bytes.getChar(at);
    }

    long intAt(int at) {
        return Integer.toUnsignedLong(bytes.getInt(at));
    }

    /** Returns whether the second byte has any of these bits. */
    boolean has(int flags) {
        return (byteAt(1) & flags) != 0;
    }

    /** The shortest reads and writes have a part of their address where the others have flags. */
    boolean hasOption(int flags) {
        return operation.length > 6 && has(flags);
    }

    void requireServiceAction() throws ScsiException {
        Sense.INVALID_FIELD.when((byteAt(1) & 0x1F) != operation.serviceAction());
    }

    long lba() {
        return switch (operation.length) {
            case 6 -> intAt(0) & 0x1F_FFFF;
            case 16 -> bytes.getLong(2);
            default -> intAt(2);
        };
    }

    long blocks() {
        return switch (operation.length) {
            case 6 -> byteAt(4) == 0 ? 256 : byteAt(4);
            case 10 -> shortAt(7);
            case 12 -> intAt(6);
            default -> intAt(10);
        };
    }
}
