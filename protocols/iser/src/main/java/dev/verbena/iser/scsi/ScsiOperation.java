package dev.verbena.iser.scsi;

import java.util.HexFormat;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The commands that the disk has. Each is written as its CDB, with a one for each bit that counts (SPC-4, 6.35.3). */
enum ScsiOperation {
    TEST_UNIT_READY("00 00000000 00"),
    REQUEST_SENSE("03 010000ff 00"),
    FORMAT_UNIT("04 00000000 00"),
    READ_6("08 1fffffff 00"),
    WRITE_6("0a 1fffffff 00"),
    INQUIRY("12 01ffffff 00"),
    MODE_SELECT_6("15 100000ff 00"),
    MODE_SENSE_6("1a 08ffffff 00"),
    SEND_DIAGNOSTIC("1d 04000000 00"),
    READ_CAPACITY_10("25 00 00000000 00 0000 00"),
    READ_10("28 18 ffffffff 00 ffff 00"),
    WRITE_10("2a 18 ffffffff 00 ffff 00"),
    WRITE_AND_VERIFY_10("2e 12 ffffffff 00 ffff 00"),
    VERIFY_10("2f 16 ffffffff 00 ffff 00"),
    SYNCHRONIZE_CACHE_10("35 00 ffffffff 00 ffff 00"),
    WRITE_SAME_10("41 08 ffffffff 00 ffff 00"),
    UNMAP("42 00 00000000 00 ffff 00"),
    MODE_SELECT_10("55 10 00000000 00 ffff 00"),
    MODE_SENSE_10("5a 18 ffff0000 00 ffff 00"),
    READ_16("88 18 ffffffffffffffff ffffffff 00 00"),
    COMPARE_AND_WRITE("89 18 ffffffffffffffff 000000ff 00 00"),
    WRITE_16("8a 18 ffffffffffffffff ffffffff 00 00"),
    WRITE_AND_VERIFY_16("8e 12 ffffffffffffffff ffffffff 00 00"),
    VERIFY_16("8f 16 ffffffffffffffff ffffffff 00 00"),
    SYNCHRONIZE_CACHE_16("91 00 ffffffffffffffff ffffffff 00 00"),
    WRITE_SAME_16("93 09 ffffffffffffffff ffffffff 00 00"),
    READ_CAPACITY_16("9e 10 0000000000000000 ffffffff 00 00"),
    GET_LBA_STATUS("9e 12 ffffffffffffffff ffffffff 00 00"),
    REPORT_LUNS("a0 00 ff000000 ffffffff 00 00"),
    REPORT_OPERATIONS("a3 0c 87ffffff ffffffff 00 00"),
    READ_12("a8 18 ffffffff ffffffff 00 00"),
    WRITE_12("aa 18 ffffffff ffffffff 00 00"),
    WRITE_AND_VERIFY_12("ae 12 ffffffff ffffffff 00 00"),
    VERIFY_12("af 16 ffffffff ffffffff 00 00");

    private static final @Nullable ScsiOperation[] BY_OPCODE = new ScsiOperation[256];

    static {
        for (ScsiOperation operation : values()) {
            if (operation != GET_LBA_STATUS) {
                BY_OPCODE[operation.opcode] = operation;
            }
        }
    }

    final int opcode;
    final int length;
    final String counter = "commands." + name().toLowerCase(Locale.ROOT);
    private final String usage;

    ScsiOperation(String usage) {
        this.usage = usage.replace(" ", "");
        opcode = HexFormat.fromHexDigits(usage, 0, 2);
        length = this.usage.length() / 2;
    }

    /** Returns the command with this service action, or else another with this opcode. */
    static @Nullable ScsiOperation of(int opcode, int serviceAction) {
        return opcode == GET_LBA_STATUS.opcode && serviceAction == GET_LBA_STATUS.serviceAction()
                ? GET_LBA_STATUS
                : BY_OPCODE[opcode];
    }

    boolean reads() {
        return this == READ_6 || this == READ_10 || this == READ_12 || this == READ_16;
    }

    boolean changesMedium() {
        return switch (this) {
            case WRITE_6, WRITE_10, WRITE_12, WRITE_16, WRITE_SAME_10, WRITE_SAME_16, UNMAP, FORMAT_UNIT -> true;
            case WRITE_AND_VERIFY_10, WRITE_AND_VERIFY_12, WRITE_AND_VERIFY_16, COMPARE_AND_WRITE -> true;
            default -> false;
        };
    }

    byte[] usage() {
        return HexFormat.of().parseHex(usage);
    }

    /** Returns which of its opcode's commands this is, or 0 if that has just one. */
    int serviceAction() {
        return this == READ_CAPACITY_16 || this == GET_LBA_STATUS || this == REPORT_OPERATIONS ? usage()[1] : 0;
    }
}
