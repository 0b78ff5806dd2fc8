package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * MODE SENSE and MODE SELECT for one disk (SPC-4, 6.9 to 6.12 and 7.5). All initiators share the settings, and none is saved.
 * Only software write protection can be changed. The write cache cannot be turned off, because a restart would turn it on
 * again behind a host that has stopped sending flushes. Thread-safe.
 */
final class ModePages {
    private static final int NO_BLOCK_DESCRIPTOR = 0x08;
    private static final int LONG_BLOCK_DESCRIPTOR = 0x10;
    private static final int PAGE_FORMAT = 0x10;
    private static final int SAVE_PAGES = 0x01;
    private static final int CURRENT_VALUES = 0;
    private static final int CHANGEABLE_VALUES = 1;
    private static final int SAVED_VALUES = 3;
    private static final int CACHING = 0x08;
    private static final int CONTROL = 0x0A;
    private static final int ALL_PAGES = 0x3F;
    private static final int PAGE_AND_SUBPAGE_FLAG = 0x7F;
    private static final int WRITE_PROTECTED = 0x80;
    private static final int HAS_FORCE_UNIT_ACCESS = 0x10;
    // Writes are cached, which has the host send flushes.
    private static final byte[] CACHING_VALUES = page("0812 04");
    private static final byte[] CACHING_CHANGEABLE = page("0812");

    // All initiators share one task set, in which simple commands may be reordered. BUSY has no time limit.
    // The 08 is software write protection.
    private static final byte[] CONTROL_VALUES = page("0a0a 0010 00 000000 ffff");
    private static final byte[] CONTROL_PROTECTED = page("0a0a 0010 08 000000 ffff");
    private static final byte[] CONTROL_CHANGEABLE = page("0a0a 0000 08");

    private final BlockCommands disk;
    volatile Settings settings = Settings.DEFAULTS;

    ModePages(BlockCommands disk) {
        this.disk = disk;
    }

    boolean isWriteProtected() {
        return disk.readOnly || settings.protects;
    }

    void reset() {
        settings = Settings.DEFAULTS;
    }

    PreparedCommand sense(Cdb command, boolean mayWrite) throws ScsiException {
        boolean isShort = command.operation() == ScsiOperation.MODE_SENSE_6;
        int values = command.byteAt(2) >> 6;
        int page = command.byteAt(2) & ALL_PAGES;
        Sense.CANNOT_SAVE.when(values == SAVED_VALUES);
        Sense.INVALID_FIELD.when((page != CACHING && page != CONTROL && page != ALL_PAGES)
                || (command.byteAt(3) != 0 && command.byteAt(3) != 0xFF));
        int header = isShort ? 4 : 8;
        ByteBuffer out = ByteBuffer.allocate(64).position(header);
        if (!command.has(NO_BLOCK_DESCRIPTOR)) {
            boolean isLong = !isShort && command.has(LONG_BLOCK_DESCRIPTOR);
            out.put(4, (byte) (isLong ? 1 : 0)).put(blockDescriptor(isLong, disk.count()));
        }
        out.put(header - 1, (byte) (out.position() - header));
        if (page != CONTROL) {
            out.put(values == CHANGEABLE_VALUES ? CACHING_CHANGEABLE : CACHING_VALUES);
        }
        if (page != CACHING) {
            boolean protects = values == CURRENT_VALUES && settings.protects;
            out.put(values == CHANGEABLE_VALUES ? CONTROL_CHANGEABLE : protects ? CONTROL_PROTECTED : CONTROL_VALUES);
        }
        out.put(isShort ? 0 : 1, (byte) (out.position() - (isShort ? 1 : 2)));
        int protection = isWriteProtected() || !mayWrite ? WRITE_PROTECTED : 0;
        out.put(isShort ? 2 : 3, (byte) (protection | HAS_FORCE_UNIT_ACCESS));
        return PreparedCommand.giving(
                Arrays.copyOf(out.array(), out.position()), isShort ? command.byteAt(4) : command.shortAt(7));
    }

    private byte[] blockDescriptor(boolean isLong, long blocks) {
        ByteBuffer out = isLong
                ? ByteBuffer.allocate(16).putLong(blocks).putInt(0)
                : ByteBuffer.allocate(8).putInt((int) Math.min(blocks, ReportCommands.MAX_SHORT_ADDRESS));
        return out.putInt(disk.blockSize).array();
    }

    /** Pads a page with zeros, to the length that its second byte gives. */
    private static byte[] page(String hex) {
        byte[] start = HexFormat.of().parseHex(hex.replace(" ", ""));
        return Arrays.copyOf(start, 2 + start[1]);
    }

    PreparedCommand select(Cdb command, ItNexus author, boolean mayWrite) throws ScsiException {
        boolean isShort = command.operation() == ScsiOperation.MODE_SELECT_6;
        int takes = isShort ? command.byteAt(4) : command.shortAt(7);
        Sense.INVALID_FIELD.when(command.has(SAVE_PAGES));
        boolean isStandard = command.has(PAGE_FORMAT);
        return takes == 0
                ? PreparedCommand.NOTHING
                : new PreparedCommand(takes, 0, data -> {
                    ByteBuffer list = ByteBuffer.wrap(data.toArray(JAVA_BYTE));
                    skipHeader(list, isShort);
                    Sense.INVALID_FIELD.when(!isStandard && list.hasRemaining());
                    boolean before = settings.protects;
                    boolean protects = readPages(list, before);
                    if (protects != before) {
                        Sense.WRITE_PROTECTED.when(!mayWrite);
                        change(protects, author);
                    }
                    return PreparedCommand.Outcome.GOOD;
                });
    }

    /** A block descriptor must keep the size, which 0 blocks does too. */
    private void skipHeader(ByteBuffer list, boolean isShort) throws ScsiException {
        ByteBuffer header = ByteBuffer.wrap(next(list, isShort ? 4 : 8));
        boolean isLong = !isShort && (header.get(4) & 1) != 0;
        byte[] blocks = next(list, isShort ? Byte.toUnsignedInt(header.get(3)) : header.getChar(6));
        Sense.INVALID_PARAMETER.when(blocks.length > 0
                && !Arrays.equals(blocks, blockDescriptor(isLong, disk.count()))
                && !Arrays.equals(blocks, blockDescriptor(isLong, 0)));
    }

    /** Checks all pages, and returns the protection that they ask for. */
    private static boolean readPages(ByteBuffer list, boolean before) throws ScsiException {
        boolean protects = before;
        while (list.hasRemaining()) {
            Sense.PARAMETER_LIST_LENGTH.when(list.remaining() < 2);
            byte[] page = next(list, 2 + Byte.toUnsignedInt(list.get(list.position() + 1)));
            page[0] &= PAGE_AND_SUBPAGE_FLAG;
            if (!Arrays.equals(page, CACHING_VALUES)) {
                protects = Arrays.equals(page, CONTROL_PROTECTED);
                Sense.INVALID_PARAMETER.when(!protects && !Arrays.equals(page, CONTROL_VALUES));
            }
        }
        return protects;
    }

    private static byte[] next(ByteBuffer list, int length) throws ScsiException {
        Sense.PARAMETER_LIST_LENGTH.when(list.remaining() < length);
        byte[] bytes = new byte[length];
        list.get(bytes);
        return bytes;
    }

    private void change(boolean protects, ItNexus author) throws IOException {
        settings = new Settings(protects, author);
        if (protects && !disk.readOnly) {
            // SPC-4, 7.5.8: what is cached goes to the medium first.
            disk.flush();
        }
    }

    /**
     * The values that can be changed.
     *
     * @param author made the last change, and needs no unit attention for it
     */
    record Settings(boolean protects, @Nullable ItNexus author) {
        static final Settings DEFAULTS = new Settings(false, null);
    }
}
