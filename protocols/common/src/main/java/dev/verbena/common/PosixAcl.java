package dev.verbena.common;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;

/**
 * A valid POSIX access control list, as acl(5) describes it. Immutable.
 *
 * <p>Linux keeps one in an extended attribute: the version, 2, in 32 bits, and then for each entry a tag and rights of 16
 * bits and an ID of 32, all little-endian.
 *
 * @param entries in any order; they are kept sorted by tag and ID
 */
public record PosixAcl(List<Entry> entries) {
    public static final String ACCESS_ATTRIBUTE = "system.posix_acl_access";
    public static final String DEFAULT_ATTRIBUTE = "system.posix_acl_default";

    private static final int VERSION = 2;
    private static final int ENTRY_BYTES = 8;
    private static final int NO_ID = -1;
    private static final int ALL_RIGHTS = 7;
    private static final int USUAL_BYTES = 256;
    private static final int MAX_BYTES = 65_536;

    /** Checks the entries, and throws {@code IllegalArgumentException} if Linux would refuse them. */
    public PosixAcl {
        entries = entries.stream()
                .sorted(Comparator.comparing(Entry::tag).thenComparing(Entry::id, Integer::compareUnsigned))
                .toList();
        long masks = count(entries, Tag.MASK);
        boolean named = count(entries, Tag.USER) + count(entries, Tag.GROUP) > 0;
        if (count(entries, Tag.USER_OBJ) != 1
                || count(entries, Tag.GROUP_OBJ) != 1
                || count(entries, Tag.OTHER) != 1
                || masks > 1
                || (named && masks == 0)) {
            throw new IllegalArgumentException(
                    "an ACL needs one entry each for the owner, the group and others, and one mask if it names anyone");
        }
    }

    private static long count(List<Entry> entries, Tag tag) {
        return entries.stream().filter(entry -> entry.tag == tag).count();
    }

    /** Returns the three entries that say the same as a mode. */
    public static PosixAcl ofMode(int mode) {
        return new PosixAcl(List.of(
                new Entry(Tag.USER_OBJ, NO_ID, mode >> 6 & ALL_RIGHTS),
                new Entry(Tag.GROUP_OBJ, NO_ID, mode >> 3 & ALL_RIGHTS),
                new Entry(Tag.OTHER, NO_ID, mode & ALL_RIGHTS)));
    }

    /**
     * Decodes the value of an extended attribute. An empty value stands for no ACL.
     *
     * @throws IllegalArgumentException if it is malformed
     */
    public static Optional<PosixAcl> decode(byte[] attribute) {
        if (attribute.length == 0) {
            return Optional.empty();
        }
        ByteBuffer in = ByteBuffer.wrap(attribute).order(ByteOrder.LITTLE_ENDIAN);
        if (attribute.length % ENTRY_BYTES != Integer.BYTES || in.getInt() != VERSION) {
            throw new IllegalArgumentException("this is not an ACL of version " + VERSION);
        }
        List<Entry> entries = new ArrayList<>();
        while (in.hasRemaining()) {
            Tag tag = Tag.of(in.getChar());
            int rights = in.getChar();
            entries.add(new Entry(tag, in.getInt(), rights));
        }
        return Optional.of(new PosixAcl(entries));
    }

    public byte[] encode() {
        ByteBuffer out = ByteBuffer.allocate(Integer.BYTES + ENTRY_BYTES * entries.size())
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(VERSION);
        entries.forEach(entry ->
                out.putChar((char) entry.tag.code).putChar((char) entry.rights).putInt(entry.id));
        return out.array();
    }

    /**
     * Reads an ACL's attribute from the disk, which needs no right to the file itself. Links are followed. It needs
     * {@linkplain SystemCall#obstacle native access}.
     *
     * @param failure makes the exception for an error number
     * @return no bytes if the file has no such ACL, or its file system has none
     */
    public static <E extends Exception> byte[] read(byte[] path, String attribute, IntFunction<E> failure) throws E {
        for (int room = USUAL_BYTES; ; room = MAX_BYTES) {
            ByteBuffer value = ByteBuffer.allocate(room);
            long length = SystemCall.GETXATTR.callWith(path, attribute, value, room);
            if (length >= 0 || length == -Linux.ENODATA || length == -Linux.EOPNOTSUPP) {
                return Arrays.copyOf(value.array(), (int) Math.max(0, length));
            }
            if (length != -Linux.ERANGE || room == MAX_BYTES) {
                throw failure.apply((int) -length);
            }
        }
    }

    /** Returns whether a mode alone says the same. */
    public boolean isMinimal() {
        return entries.size() == 3;
    }

    /** Returns the nine bits that a file with this ACL shows. Those of the group are the mask, if there is one. */
    public int mode() {
        Tag groupClass = isMinimal() ? Tag.GROUP_OBJ : Tag.MASK;
        return rightsOf(Tag.USER_OBJ) << 6 | rightsOf(groupClass) << 3 | rightsOf(Tag.OTHER);
    }

    /**
     * The access check of acl(5), for a user who is neither root nor the file's owner. Linux skips it, and goes by the
     * mode alone, when the mode's group bits are all clear.
     *
     * @param inGroup says whether the user is in a group
     * @param wanted 4 to read, 2 to write and 1 to execute, all of which one entry must grant
     */
    public boolean permits(int uid, IntPredicate inGroup, int fileGroup, int wanted) {
        int mask = isMinimal() ? ALL_RIGHTS : rightsOf(Tag.MASK);
        boolean inSomeGroup = false;
        for (Entry entry : entries) {
            boolean grants = (entry.rights & mask & wanted) == wanted;
            if (entry.tag == Tag.USER && entry.id == uid) {
                return grants;
            }
            if ((entry.tag == Tag.GROUP_OBJ && inGroup.test(fileGroup))
                    || (entry.tag == Tag.GROUP && inGroup.test(entry.id))) {
                if (grants) {
                    return true;
                }
                inSomeGroup = true;
            }
        }
        return !inSomeGroup && (rightsOf(Tag.OTHER) & wanted) == wanted;
    }

    private int rightsOf(Tag tag) {
        return entries.stream().filter(entry -> entry.tag == tag).findFirst().orElseThrow().rights;
    }

    /**
     * One line of an ACL.
     *
     * @param id the user or group that it names. For the other tags it is kept as -1
     */
    public record Entry(Tag tag, int id, int rights) {
        public Entry {
            boolean named = tag == Tag.USER || tag == Tag.GROUP;
            if ((rights & ~ALL_RIGHTS) != 0 || (named && id == NO_ID)) {
                throw new IllegalArgumentException("an ACL entry has unknown rights, or names the ID -1");
            }
            id = named ? id : NO_ID;
        }
    }

    /** Whom an entry is for, in the order of the access check. */
    public enum Tag {
        USER_OBJ(0x01),
        USER(0x02),
        GROUP_OBJ(0x04),
        GROUP(0x08),
        MASK(0x10),
        OTHER(0x20);

        /** The same on the disk and in NFS. */
        public final int code;

        Tag(int code) {
            this.code = code;
        }

        public static Tag of(int code) {
            for (Tag tag : values()) {
                if (tag.code == code) {
                    return tag;
                }
            }
            throw new IllegalArgumentException("an ACL entry has the unknown tag " + code);
        }
    }
}
