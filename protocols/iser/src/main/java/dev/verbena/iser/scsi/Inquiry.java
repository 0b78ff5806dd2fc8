package dev.verbena.iser.scsi;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.iser.ScsiException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a disk says of itself (SPC-4, 6.6 and 7.8; SBC-3, 6.6). */
final class Inquiry {
    private static final int VITAL_DATA = 0x01;
    private static final byte NO_DEVICE = 0x7F;
    private static final int PAGES = 0x00;
    private static final int SERIAL = 0x80;
    private static final int IDENTIFIERS = 0x83;
    private static final int LIMITS = 0xB0;
    private static final int CHARACTERISTICS = 0xB1;
    private static final int PROVISIONING = 0xB2;
    private static final int PAGE_BYTES = 60;

    /** What file systems allocate by. */
    static final int PHYSICAL_BLOCK = 4096;

    private Inquiry() {}

    static PreparedCommand answer(Cdb command, @Nullable LogicalUnit unit, String targetName) throws ScsiException {
        int page = command.byteAt(2);
        Sense.INVALID_FIELD.when(command.has(~VITAL_DATA) || (!command.has(VITAL_DATA) && page != 0));
        if (!command.has(VITAL_DATA)) {
            return PreparedCommand.giving(standard(unit != null), command.shortAt(3));
        }
        if (unit == null) {
            throw Sense.NO_SUCH_LUN.toException();
        }
        ByteBuffer out = ByteBuffer.allocate(512).putChar((char) page).putChar('\0');
        switch (page) {
            case PAGES ->
                List.of(PAGES, SERIAL, IDENTIFIERS, LIMITS, CHARACTERISTICS, PROVISIONING)
                        .forEach(one -> out.put(one.byteValue()));
            case SERIAL ->
                out.put(HexFormat.of().toHexDigits(unit.identity.name()).getBytes(US_ASCII));
            case IDENTIFIERS -> putIdentifiers(out, targetName, unit.identity.name());
            case LIMITS -> putLimits(out, unit.blocks.blockSize);
            // Nothing is known of how it spins.
            case CHARACTERISTICS -> out.put(new byte[PAGE_BYTES]);
            // It unmaps by UNMAP and both WRITE SAMEs, what is unmapped reads as zeros, and it is thin.
            case PROVISIONING -> out.putInt(0x00E4_0200);
            default -> throw Sense.INVALID_FIELD.toException();
        }
        return PreparedCommand.giving(
                Arrays.copyOf(out.putChar(2, (char) (out.position() - 4)).array(), out.position()), command.shortAt(3));
    }

    private static byte[] standard(boolean present) {
        ByteBuffer out = ByteBuffer.allocate(74);
        // A disk after SPC-4, with hierarchical LUNs and a queue of commands.
        out.put(present ? 0 : NO_DEVICE).put(new byte[] {0, 6, 0x12, (byte) (out.capacity() - 5), 0, 0, 2});
        out.put("VERBENA Disk            1   ".getBytes(US_ASCII));
        // SAM-5, iSCSI, SPC-4 and SBC-3.
        return out.position(58).putLong(0x00A0_0960_0460_04C0L).array();
    }

    private static void putIdentifiers(ByteBuffer out, String targetName, long unitName) {
        // The unit by its NAA name, the one port by its number, and the target by its name.
        out.putInt(0x0103_0008).putLong(unitName);
        out.putInt(0x5194_0004).putInt(1);
        byte[] name = Arrays.copyOf(targetName.getBytes(UTF_8), (targetName.length() + 4) & ~3);
        out.putInt(0x53A8_0000 | name.length).put(name);
    }

    private static void putLimits(ByteBuffer out, int blockSize) {
        int end = out.position() + PAGE_BYTES;
        // A WRITE SAME must name its length.
        out.put((byte) 1).put((byte) BlockCommands.MAX_COMPARE_AND_WRITE_BLOCKS).putChar((char)
                (PHYSICAL_BLOCK / blockSize));
        out.putInt(LogicalUnits.MAX_TRANSFER / blockSize).putInt(0).putInt(0);
        // A granularity of one block goes without saying. Given it with blocks of 4096, QEMU 7.2 aborts in a read.
        out.putInt(BlockCommands.MAX_UNMAP / blockSize)
                .putInt(BlockCommands.MAX_UNMAP_RANGES)
                .putInt(blockSize == PHYSICAL_BLOCK ? 0 : PHYSICAL_BLOCK / blockSize)
                .putInt(0);
        out.putLong(BlockCommands.MAX_WRITE_SAME_BLOCKS).position(end);
    }
}
