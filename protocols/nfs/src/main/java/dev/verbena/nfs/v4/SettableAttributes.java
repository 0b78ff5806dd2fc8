package dev.verbena.nfs.v4;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.OpaqueOwner;
import dev.verbena.nfs.xdr.XdrReader;
import java.time.Instant;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import java.util.regex.Pattern;

/** Attributes that a client sets, and which those are. */
record SettableAttributes(Set<Attribute> named, AttributeChanges changes) {
    static final SettableAttributes NONE = new SettableAttributes(Set.of(), AttributeChanges.none());

    /** Those that an exclusive create can set, since its verifier is kept in the times. */
    static final Set<Attribute> WITH_VERIFIER = Collections.unmodifiableSet(
            EnumSet.of(Attribute.SIZE, Attribute.MODE, Attribute.OWNER, Attribute.OWNER_GROUP));

    private static final Pattern NUMBER = Pattern.compile("0|[1-9]\\d{0,9}");
    private static final int MODE_BITS = 07777;
    private static final long MAX_NANOS = 999_999_999;

    /** Reads an fattr4. */
    static SettableAttributes decode(XdrReader message) {
        AttributeBitmap bitmap = AttributeBitmap.decode(message);
        XdrReader in = new XdrReader(message.getSlice());
        Nfs4Status.ATTRNOTSUPP.when(bitmap.hasOthers());
        AttributeChanges changes = AttributeChanges.none();
        for (Attribute attribute : bitmap.known()) {
            changes = switch (attribute) {
                case SIZE -> changes.withSize(in.getLong());
                case MODE -> changes.withMode(getMode(in));
                case OWNER -> changes.withUid(getId(in));
                case OWNER_GROUP -> changes.withGid(getId(in));
                case TIME_ACCESS_SET -> changes.withAccessed(getTime(in));
                case TIME_MODIFY_SET -> changes.withModified(getTime(in));
                default -> throw new Nfs4Exception(Nfs4Status.INVAL);
            };
        }
        Nfs4Status.BADXDR.when(in.remaining() > 0);
        return new SettableAttributes(bitmap.known(), changes);
    }

    private static int getMode(XdrReader in) {
        int mode = in.getInt();
        Nfs4Status.INVAL.when((mode & ~MODE_BITS) != 0);
        return mode;
    }

    private static int getId(XdrReader in) {
        String text = new String(in.getOpaque(OpaqueOwner.MAX_BYTES), ISO_8859_1);
        Nfs4Status.INVAL.when(text.isEmpty());
        Nfs4Status.BADOWNER.when(!NUMBER.matcher(text).matches() || Long.parseLong(text) >= Integer.toUnsignedLong(-1));
        return Integer.parseUnsignedInt(text);
    }

    private static Instant getTime(XdrReader in) {
        if (!in.getBoolean()) {
            return AttributeChanges.NOW;
        }
        long seconds = in.getLong();
        long nanos = in.getUnsigned();
        Nfs4Status.INVAL.when(
                nanos > MAX_NANOS || seconds < Instant.MIN.getEpochSecond() || seconds >= Instant.MAX.getEpochSecond());
        return Instant.ofEpochSecond(seconds, nanos);
    }
}
