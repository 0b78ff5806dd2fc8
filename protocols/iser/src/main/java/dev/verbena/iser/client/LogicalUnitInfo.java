package dev.verbena.iser.client;

import static dev.verbena.iser.client.ScsiCommand.Kind.REPORT;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.common.Log;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.scsi.Sense;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * What a target reports of a logical unit, and the SCSI commands that query it.
 *
 * @param address the LUN field, in the form that the target uses
 * @param identity the serial number or, if it has none, its designators
 * @param maxWriteSame the most blocks of one WRITE SAME, or 0 if that would not free them
 * @param maxUnmap the most blocks of one UNMAP, or 0 if unmapped blocks do not read as zeros
 */
public record LogicalUnitInfo(
        int lun,
        long address,
        long size,
        int blockSize,
        boolean readOnly,
        Caching caching,
        String serial,
        String identity,
        int maxTransfer,
        long maxWriteSame,
        long maxUnmap) {
    static final int REPORT_BYTES = 255;

    private static final int MAX_LUN = 0x3FFF;
    private static final int LUN_LIST_BYTES = 8 * 1025;
    private static final int LONGEST_LUN_LIST = 8 * (MAX_LUN + 2);
    private static final int READS_ZEROS_WHEN_UNMAPPED = 0xC0;
    private static final int WRITE_SAME_UNMAPS = 0x40;
    private static final int USUAL_WRITE_SAME = 0xFFFF;
    private static final int CACHING_PAGE = 0x08;
    private static final int ALL_PAGES = 0x3F;
    private static final int WRITE_CACHE_ENABLED = 0x04;

    /**
     * tgt's default serial number is "beaf", then the target's ID and the LUN in decimal (spc_lu_init in its usr/spc.c). So any disk in that
     * place gets it.
     */
    private static final String TGT_DEFAULT_SERIAL = "beaf\\d+";

    /** Returns whether another disk at this LUN would have another identity. */
    boolean hasOwnIdentity() {
        return !identity.isBlank() && !serial.strip().matches(TGT_DEFAULT_SERIAL);
    }

    static List<Integer> listDisks(CommandRunner target) throws IOException {
        List<Integer> disks = new ArrayList<>();
        for (Map.Entry<Integer, Long> lun : addresses(target).entrySet()) {
            if (isDisk(target, lun.getValue())) {
                disks.add(lun.getKey());
            }
        }
        return disks;
    }

    /** Returns the field of each single-level LUN, by its number. It may use peripheral or flat addressing (SAM-5, 4.7). */
    private static Map<Integer, Long> addresses(CommandRunner target) throws IOException {
        ByteBuffer list = reportLuns(target, LUN_LIST_BYTES);
        if (list == null) {
            return Map.of(0, 0L);
        }
        long end = 8 + Integer.toUnsignedLong(list.getInt(0));
        if (end > LUN_LIST_BYTES) {
            list = reportLuns(target, LONGEST_LUN_LIST);
        }
        Map<Integer, Long> addresses = new LinkedHashMap<>();
        for (int at = 8; list != null && at < Math.min(list.capacity(), end); at += Long.BYTES) {
            long field = list.getLong(at);
            if (field >= 0 && field << Short.SIZE == 0) {
                addresses.putIfAbsent((int) (field >>> 48) & MAX_LUN, field);
            }
        }
        return addresses;
    }

    private static @Nullable ByteBuffer reportLuns(CommandRunner target, int length) throws IOException {
        return askIfKnown(target, 0, descriptor(12, 0xA0).putInt(6, length), length);
    }

    private static boolean isDisk(CommandRunner target, long address) throws IOException {
        ByteBuffer inquiry =
                askIfKnown(target, address, descriptor(6, 0x12).putChar(3, (char) REPORT_BYTES), REPORT_BYTES);
        return inquiry != null && inquiry.get(0) == 0;
    }

    static LogicalUnitInfo inquire(CommandRunner target, int lun) throws IOException {
        if (lun < 0 || lun > MAX_LUN) {
            throw new IllegalArgumentException("a LUN is a number from 0 to " + MAX_LUN + ", not " + lun);
        }
        LogicalUnitInfo usual = find(target, lun, LogicalUnits.fieldOf(lun));
        Long reported = usual == null ? addresses(target).get(lun) : null;
        LogicalUnitInfo unit = reported == null ? usual : find(target, lun, reported);
        if (unit == null) {
            throw new IOException("the target has no disk at LUN " + lun + "; it has " + listDisks(target));
        }
        return unit;
    }

    /** Returns null if there is no disk at that address. */
    static @Nullable LogicalUnitInfo find(CommandRunner target, int lun, long address) throws IOException {
        if (!isDisk(target, address)) {
            return null;
        }
        ByteBuffer capacity = capacity(target, address);
        long blocks = capacity.getLong(0) + 1;
        int blockSize = capacity.getInt(8);
        if (Integer.bitCount(blockSize) != 1
                || blockSize < 512
                || blockSize > 65_536
                || blocks <= 0
                || blocks > Long.MAX_VALUE / blockSize) {
            throw new ProtocolException("the target gives LUN " + lun + " a size that cannot be");
        }
        Modes modes = modes(target, address);
        ByteBuffer serialPage = page(target, address, 0x80);
        String serial = Log.printable(US_ASCII.decode(serialPage.slice(4, endOf(serialPage) - 4))
                .toString()
                .trim());
        ByteBuffer limits = page(target, address, 0xB0);
        long mostBytes = Integer.toUnsignedLong(limits.getInt(8)) * blockSize;
        boolean isThin = (capacity.get(14) & READS_ZEROS_WHEN_UNMAPPED) == READS_ZEROS_WHEN_UNMAPPED;
        long mostSame = limits.getLong(36) > 0 ? Math.min(limits.getLong(36), Integer.MAX_VALUE) : USUAL_WRITE_SAME;
        return new LogicalUnitInfo(
                lun,
                address,
                blocks * blockSize,
                blockSize,
                modes.readOnly,
                modes.caching,
                serial,
                serial.isEmpty() ? designators(page(target, address, 0x83)) : serial,
                mostBytes == 0 ? LogicalUnits.MAX_TRANSFER : (int) Math.min(mostBytes, LogicalUnits.MAX_TRANSFER),
                isThin && (page(target, address, 0xB2).get(5) & WRITE_SAME_UNMAPS) != 0 ? mostSame : 0,
                isThin ? Integer.toUnsignedLong(limits.getInt(20)) : 0);
    }

    /** Returns the data of READ CAPACITY (16), made from that of (10) if the target has only the latter. */
    private static ByteBuffer capacity(CommandRunner target, long address) throws IOException {
        ByteBuffer capacity = askIfKnown(
                target, address, descriptor(16, 0x9E).put(1, (byte) 0x10).putInt(10, 32), 32);
        return capacity != null
                ? capacity
                : ByteBuffer.allocate(32).put(4, target.run(REPORT, address, descriptor(10, 0x25), 8), 0, 8);
    }

    /** A target may lack either MODE SENSE, or the caching page. */
    private static Modes modes(CommandRunner target, long address) throws IOException {
        for (int page : List.of(CACHING_PAGE, ALL_PAGES)) {
            ByteBuffer descriptor = descriptor(6, 0x1A).put(2, (byte) page).put(4, (byte) REPORT_BYTES);
            ByteBuffer data = askIfKnown(target, address, descriptor, REPORT_BYTES);
            if (data != null) {
                return new Modes(data.get(2) < 0, cachingIn(data, 4 + Byte.toUnsignedInt(data.get(3))));
            }
            descriptor = descriptor(10, 0x5A).put(2, (byte) page).putChar(7, (char) REPORT_BYTES);
            data = askIfKnown(target, address, descriptor, REPORT_BYTES);
            if (data != null) {
                return new Modes(data.get(3) < 0, cachingIn(data, 8 + data.getChar(6)));
            }
        }
        return new Modes(false, Caching.UNKNOWN);
    }

    private static Caching cachingIn(ByteBuffer data, int at) {
        if (at + 2 >= data.capacity() || (data.get(at) & 0x7F) != CACHING_PAGE || data.get(at + 1) == 0) {
            return Caching.UNKNOWN;
        }
        return (data.get(at + 2) & WRITE_CACHE_ENABLED) != 0 ? Caching.ON : Caching.OFF;
    }

    /** Returns those that name the logical unit, and not the port through which it is reached. */
    private static String designators(ByteBuffer page) {
        Set<String> names = new TreeSet<>();
        for (int at = 4, end; at + 4 <= endOf(page); at = end) {
            end = Math.min(at + 4 + Byte.toUnsignedInt(page.get(at + 3)), endOf(page));
            if ((page.get(at + 1) & 0x30) == 0) {
                byte[] name = new byte[end - at - 4];
                page.get(at + 4, name);
                names.add(HexFormat.of().formatHex(name));
            }
        }
        return String.join(" ", names);
    }

    static ByteBuffer testUnitReady() {
        return descriptor(6, 0x00);
    }

    static ByteBuffer startUnit() {
        return descriptor(6, 0x1B).put(4, (byte) 1);
    }

    static ByteBuffer descriptor(int length, int opcode) {
        return ByteBuffer.allocate(length).put(0, (byte) opcode);
    }

    /** Returns zeros for a page of vital product data that the target lacks, or answers with another. */
    private static ByteBuffer page(CommandRunner target, long address, int page) throws IOException {
        ByteBuffer descriptor =
                descriptor(6, 0x12).put(1, (byte) 1).put(2, (byte) page).putChar(3, (char) REPORT_BYTES);
        ByteBuffer data = askIfKnown(target, address, descriptor, REPORT_BYTES);
        return data != null && data.get(1) == (byte) page ? data : ByteBuffer.allocate(REPORT_BYTES);
    }

    private static int endOf(ByteBuffer page) {
        return Math.min(4 + page.getChar(2), REPORT_BYTES);
    }

    /** Returns null for a report that the target lacks. */
    private static @Nullable ByteBuffer askIfKnown(
            CommandRunner target, long address, ByteBuffer descriptor, int length) throws IOException {
        try {
            return target.run(REPORT, address, descriptor, length);
        } catch (ScsiException e) {
            if (e.senseKey() != Sense.ILLEGAL_REQUEST) {
                throw e;
            }
            return null;
        }
    }

    public void requireBlocks(long offset, long length) {
        if (offset % blockSize != 0 || length % blockSize != 0 || offset < 0 || length < 0 || length > size - offset) {
            throw new IllegalArgumentException(length + " bytes at " + offset + " are not whole blocks of " + blockSize
                    + " within the disk's " + size + " bytes");
        }
    }

    /** Whether the disk acknowledges a write before it is durable. */
    public enum Caching {
        ON,
        OFF,
        UNKNOWN
    }

    private record Modes(boolean readOnly, Caching caching) {}

    /** Runs commands that change nothing. */
    interface CommandRunner {
        /** Returns that many bytes, with zeros behind the report. */
        ByteBuffer run(ScsiCommand.Kind kind, long address, ByteBuffer descriptor, int length) throws IOException;

        /** Waits for the tasks that a logical unit already has, among which may be writes of a session that has ended. */
        default void awaitOlderTasks(long address) throws IOException {
            run(ScsiCommand.Kind.BARRIER, address, testUnitReady(), 0);
        }
    }
}
