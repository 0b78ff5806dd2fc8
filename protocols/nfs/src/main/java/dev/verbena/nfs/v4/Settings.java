package dev.verbena.nfs.v4;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.state.Owner;
import dev.verbena.nfs.state.Refusal;
import dev.verbena.nfs.state.Status;
import dev.verbena.nfs.xdr.XdrReader;
import java.time.Instant;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import java.util.regex.Pattern;

/** Attributes that a client sets, and which those are. */
record Settings(Set<Attribute> named, AttributeChanges changes) {
    static final Settings NONE = new Settings(Set.of(), AttributeChanges.none());

    /** Those that an exclusive create can set, since its verifier is kept in the times. */
    static final Set<Attribute> WITH_VERIFIER = Collections.unmodifiableSet(
            EnumSet.of(Attribute.SIZE, Attribute.MODE, Attribute.OWNER, Attribute.OWNER_GROUP));

    private static final Pattern NUMBER = Pattern.compile("0|[1-9]\\d{0,9}");
    private static final int MODE_BITS = 07777;
    private static final long MAX_NANOS = 999_999_999;

    /** Reads an fattr4. */
    static Settings decode(XdrReader message) throws Refusal {
        Bitmap bitmap = Bitmap.decode(message);
        XdrReader in = new XdrReader(message.getSlice());
        Status.ATTRNOTSUPP.when(bitmap.hasOthers());
        AttributeChanges changes = AttributeChanges.none();
        for (Attribute attribute : bitmap.known()) {
            changes = switch (attribute) {
                case SIZE -> changes.withSize(in.getLong());
                case MODE -> changes.withMode(getMode(in));
                case OWNER -> changes.withUid(getId(in));
                case OWNER_GROUP -> changes.withGid(getId(in));
                case TIME_ACCESS_SET -> changes.withAccessed(getTime(in));
                case TIME_MODIFY_SET -> changes.withModified(getTime(in));
                default -> throw new Refusal(Status.INVAL);
            };
        }
        Status.BADXDR.when(in.remaining() > 0);
        return new Settings(bitmap.known(), changes);
    }

    private static int getMode(XdrReader in) throws Refusal {
        int mode = in.getInt();
        Status.INVAL.when((mode & ~MODE_BITS) != 0);
        return mode;
    }

    private static int getId(XdrReader in) throws Refusal {
        String text = new String(in.getOpaque(Owner.MAX_BYTES), ISO_8859_1);
        Status.INVAL.when(text.isEmpty());
        Status.BADOWNER.when(!NUMBER.matcher(text).matches() || Long.parseLong(text) >= Integer.toUnsignedLong(-1));
        return Integer.parseUnsignedInt(text);
    }

    private static Instant getTime(XdrReader in) throws Refusal {
        if (!in.getBoolean()) {
            return AttributeChanges.NOW;
        }
        long seconds = in.getLong();
        long nanos = in.getUnsigned();
        Status.INVAL.when(
                nanos > MAX_NANOS || seconds < Instant.MIN.getEpochSecond() || seconds >= Instant.MAX.getEpochSecond());
        return Instant.ofEpochSecond(seconds, nanos);
    }
}
