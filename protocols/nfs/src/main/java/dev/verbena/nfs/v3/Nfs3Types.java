package dev.verbena.nfs.v3;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** The data types of RFC 1813, 2.6, for both the server and the client. */
public final class Nfs3Types {
    public static final int ATTRIBUTES_BYTES = 84;

    public static final int UNSTABLE = 0;
    public static final int FILE_SYNC = 2;

    public static final int UNCHECKED = 0;
    public static final int GUARDED = 1;
    public static final int EXCLUSIVE = 2;

    /** Both versions number them from 1, in the order of the enum. */
    private static final List<FileType> FILE_TYPES = List.of(FileType.values());

    /** Any number will do, since a server has one file system. */
    public static final long FILE_SYSTEM_ID = 1;

    private static final int DONT_CHANGE = 0;
    private static final int SET_TO_SERVER_TIME = 1;
    private static final int SET_TO_CLIENT_TIME = 2;
    private static final int MAX_NANOS = 999_999_999;
    private static final long MAX_SECONDS = 0xFFFF_FFFFL;
    private static final int CHANGE_BEFORE_BYTES = 24;

    private Nfs3Types() {}

    public static int codeOf(FileType type) {
        return FILE_TYPES.indexOf(type) + 1;
    }

    public static Optional<FileType> typeOf(int code) {
        return code < 1 || code > FILE_TYPES.size() ? Optional.empty() : Optional.of(FILE_TYPES.get(code - 1));
    }

    public static void putAttributes(XdrWriter out, FileAttributes file) {
        out.putInt(codeOf(file.type()))
                .putInt(file.mode())
                .putInt(file.links())
                .putInt(file.uid())
                .putInt(file.gid());
        out.putLong(file.size()).putLong(file.usedBytes()).putInt(file.major()).putInt(file.minor());
        out.putLong(FILE_SYSTEM_ID).putLong(file.fileId());
        out.putLong(encode(file.accessed())).putLong(encode(file.modified())).putLong(encode(file.changed()));
    }

    public static FileAttributes getAttributes(XdrReader in) {
        FileType type = typeOf(in.getInt()).orElseThrow(() -> new XdrException("a file has an unknown type"));
        int mode = in.getInt();
        int links = in.getInt();
        int uid = in.getInt();
        int gid = in.getInt();
        long size = in.getLong();
        long used = in.getLong();
        int major = in.getInt();
        int minor = in.getInt();
        in.getLong();
        return FileAttributes.builder(type, in.getLong())
                .mode(mode)
                .links(links)
                .owner(uid, gid)
                .size(size)
                .usedBytes(used)
                .device(major, minor)
                .times(getTime(in), getTime(in), getTime(in))
                .build();
    }

    static void putOptional(XdrWriter out, @Nullable FileAttributes file) {
        out.putBoolean(file != null);
        if (file != null) {
            putAttributes(out, file);
        }
    }

    public static @Nullable FileAttributes getOptional(XdrReader in) {
        return in.getBoolean() ? getAttributes(in) : null;
    }

    /** Writes weak cache consistency data. */
    static void putChange(XdrWriter out, @Nullable FileAttributes before, @Nullable FileAttributes after) {
        out.putBoolean(before != null);
        if (before != null) {
            out.putLong(before.size()).putLong(encode(before.modified())).putLong(encode(before.changed()));
        }
        putOptional(out, after);
    }

    /** Reads weak cache consistency data, and returns the attributes from after the change. */
    public static @Nullable FileAttributes getChange(XdrReader in) {
        in.skip(in.getBoolean() ? CHANGE_BEFORE_BYTES : 0);
        return getOptional(in);
    }

    /** A time outside 1970 to 2106 becomes the nearest that fits. */
    static long encode(Instant time) {
        return Math.clamp(time.getEpochSecond(), 0, MAX_SECONDS) << Integer.SIZE | time.getNano();
    }

    private static Instant getTime(XdrReader in) {
        return Instant.ofEpochSecond(in.getUnsigned(), in.getAtMost(MAX_NANOS));
    }

    static AttributeChanges getChanges(XdrReader in) {
        AttributeChanges changes = AttributeChanges.none();
        changes = in.getBoolean() ? changes.withMode(in.getInt()) : changes;
        changes = in.getBoolean() ? changes.withUid(in.getInt()) : changes;
        changes = in.getBoolean() ? changes.withGid(in.getInt()) : changes;
        changes = in.getBoolean() ? changes.withSize(in.getLong()) : changes;
        changes = getTimeToSet(in).map(changes::withAccessed).orElse(changes);
        return getTimeToSet(in).map(changes::withModified).orElse(changes);
    }

    private static Optional<Instant> getTimeToSet(XdrReader in) {
        return switch (in.getAtMost(SET_TO_CLIENT_TIME)) {
            case DONT_CHANGE -> Optional.empty();
            case SET_TO_SERVER_TIME -> Optional.of(AttributeChanges.NOW);
            default -> Optional.of(getTime(in));
        };
    }

    public static void putChanges(XdrWriter out, AttributeChanges changes) {
        for (OptionalInt value : List.of(changes.mode(), changes.uid(), changes.gid())) {
            out.putBoolean(value.isPresent());
            value.ifPresent(out::putInt);
        }
        out.putBoolean(changes.size().isPresent());
        changes.size().ifPresent(out::putLong);
        for (Optional<Instant> time : List.of(changes.accessed(), changes.modified())) {
            if (time.isEmpty()) {
                out.putInt(DONT_CHANGE);
            } else if (time.get().equals(AttributeChanges.NOW)) {
                out.putInt(SET_TO_SERVER_TIME);
            } else {
                out.putInt(SET_TO_CLIENT_TIME).putLong(encode(time.get()));
            }
        }
    }
}
