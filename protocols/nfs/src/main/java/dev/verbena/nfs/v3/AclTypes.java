package dev.verbena.nfs.v3;

import dev.verbena.common.PosixAcl;
import dev.verbena.common.PosixAcl.Entry;
import dev.verbena.common.PosixAcl.Tag;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The messages of NFSACL version 3, the side protocol by which Solaris and Linux carry POSIX ACLs beside NFSv3. No RFC
 * describes it.
 *
 * <pre>
 * GETACL  handle, mask                               status, optional attributes, and on success: mask, access, default
 * SETACL  handle, mask, access ACL, default ACL      status, optional attributes
 * </pre>
 *
 * <p>An ACL is a count, and then an array of type, ID and rights. The array is empty if the mask asks for the count alone.
 */
public final class AclTypes {
    public static final int PROGRAM = 100_227;
    public static final int VERSION = 3;
    public static final int GETACL = 1;
    public static final int SETACL = 2;

    /** The bits of the mask. */
    public static final int ACCESS_ENTRIES = 0x1;

    public static final int ACCESS_COUNT = 0x2;
    public static final int DEFAULT_ENTRIES = 0x4;
    public static final int DEFAULT_COUNT = 0x8;
    public static final int WHOLE_MASK = 0xF;

    public static final int MAX_ENTRIES = 1024;
    public static final int MAX_ACL_BYTES = (2 + 3 * MAX_ENTRIES) * Integer.BYTES;

    private static final int DEFAULT_FLAG = 0x1000;
    private static final int ALL_RIGHTS = 7;

    private AclTypes() {}

    /** Writes an ACL with its entries, or none. The entries of the owner and the group carry their IDs. */
    public static void put(XdrWriter out, AclType type, @Nullable PosixAcl acl, int uid, int gid) {
        List<Entry> entries = onTheWire(acl);
        out.putInt(entries.size()).putInt(entries.size());
        for (Entry entry : entries) {
            int id = switch (entry.tag()) {
                case USER_OBJ -> uid;
                case GROUP_OBJ -> gid;
                case USER, GROUP -> entry.id();
                case MASK, OTHER -> 0;
            };
            out.putInt(entry.tag().code | (type == AclType.DEFAULT ? DEFAULT_FLAG : 0))
                    .putInt(id)
                    .putInt(entry.rights());
        }
    }

    /** Writes how many entries an ACL has, and leaves them out. */
    static void putCount(XdrWriter out, @Nullable PosixAcl acl) {
        out.putInt(onTheWire(acl).size()).putInt(0);
    }

    /** Solaris wants a mask in every ACL, so a minimal one gets a mask that equals its group's rights. */
    private static List<Entry> onTheWire(@Nullable PosixAcl acl) {
        List<Entry> entries = new ArrayList<>(acl == null ? List.of() : acl.entries());
        if (acl != null && acl.isMinimal()) {
            entries.add(2, new Entry(Tag.MASK, 0, entries.get(1).rights()));
        }
        return entries;
    }

    /**
     * Reads an ACL. Returns null if it has no entries.
     *
     * @throws IllegalArgumentException if the entries make no valid ACL
     */
    public static @Nullable PosixAcl get(XdrReader in) {
        int count = in.getAtMost(MAX_ENTRIES);
        int listed = in.getAtMost(count);
        if (listed != 0 && listed != count) {
            throw new XdrException("an ACL of " + count + " entries lists " + listed);
        }
        List<Entry> entries = new ArrayList<>();
        for (int i = 0; i < listed; i++) {
            Tag tag = Tag.of(in.getInt() & ~DEFAULT_FLAG);
            int id = in.getInt();
            int rights = in.getInt();
            // Solaris can set further bits in a mask.
            entries.add(new Entry(tag, id, tag == Tag.MASK ? rights & ALL_RIGHTS : rights));
        }
        if (entries.isEmpty()) {
            return null;
        }
        PosixAcl acl = new PosixAcl(entries);
        PosixAcl minimal = PosixAcl.ofMode(acl.mode());
        return acl.entries().equals(onTheWire(minimal)) ? minimal : acl;
    }
}
