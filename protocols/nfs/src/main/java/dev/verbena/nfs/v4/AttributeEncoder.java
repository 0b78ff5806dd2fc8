package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.time.Instant;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Encodes the attributes of one file. */
final class AttributeEncoder {
    private static final int MAY_HOLD_NON_UTF8 = 1;

    private final CompoundContext context;
    private final FileHandle handle;
    private final FileAttributes file;
    private Volume.@Nullable Space space;

    AttributeEncoder(CompoundContext context, Node node) throws IOException {
        this.context = context;
        handle = node.handle();
        file = node.attributes();
    }

    /** Writes an fattr4. */
    void encode(XdrWriter out, Set<Attribute> wanted) throws IOException {
        AttributeBitmap.encode(out, wanted);
        int lengthAt = out.reserveInt();
        encodeValues(out, wanted);
        out.setInt(lengthAt, out.position() - lengthAt - Integer.BYTES);
    }

    void encodeValues(XdrWriter out, Set<Attribute> wanted) throws IOException {
        for (Attribute attribute : wanted) {
            encode(out, attribute);
        }
    }

    private void encode(XdrWriter out, Attribute attribute) throws IOException {
        switch (attribute) {
            case SUPPORTED_ATTRS -> AttributeBitmap.encode(out, EnumSet.allOf(Attribute.class));
            case SUPPATTR_EXCLCREAT -> AttributeBitmap.encode(out, SettableAttributes.WITH_VERIFIER);
            case LINK_SUPPORT,
                    SYMLINK_SUPPORT,
                    UNIQUE_HANDLES,
                    CANSETTIME,
                    CASE_PRESERVING,
                    CHOWN_RESTRICTED,
                    HOMOGENEOUS,
                    NO_TRUNC -> out.putBoolean(true);
            case NAMED_ATTR, CASE_INSENSITIVE -> out.putBoolean(false);
            // Handles never expire, nothing failed, and there are no ACLs.
            case FH_EXPIRE_TYPE, RDATTR_ERROR, ACLSUPPORT -> out.putInt(0);
            case FS_CHARSET_CAP -> out.putInt(MAY_HOLD_NON_UTF8);
            case FSID -> out.putLong(Nfs3Types.FILE_SYSTEM_ID).putLong(0);
            case LEASE_TIME -> out.putInt((int) context.clients.lease.toSeconds());
            case MAXFILESIZE -> out.putLong(Long.MAX_VALUE);
            case MAXLINK -> out.putInt(Export.MAX_LINKS);
            case MAXNAME -> out.putInt(FileName.MAX_BYTES);
            case MAXREAD, MAXWRITE -> out.putLong(Rpc.MAX_DATA);
            case TIME_DELTA -> out.putLong(0).putInt(1);
            case FILES_AVAIL, FILES_FREE -> out.putLong(space().freeFiles());
            case FILES_TOTAL -> out.putLong(space().totalFiles());
            case SPACE_AVAIL -> out.putLong(space().usableBytes());
            case SPACE_FREE -> out.putLong(space().freeBytes());
            case SPACE_TOTAL -> out.putLong(space().totalBytes());
            case TYPE -> out.putInt(Nfs3Types.codeOf(file.type()));
            case CHANGE -> out.putLong(context.export.versions.of(handle, file));
            case SIZE -> out.putLong(file.size());
            case FILEHANDLE -> out.putOpaque(handle.toBytes());
            case FILEID, MOUNTED_ON_FILEID -> out.putLong(file.fileId());
            case MODE -> out.putInt(file.mode());
            case NUMLINKS -> out.putInt(file.links());
            // Numbers in place of names, as 5.9 allows under AUTH_SYS.
            case OWNER -> out.putString(Integer.toUnsignedString(file.uid()));
            case OWNER_GROUP -> out.putString(Integer.toUnsignedString(file.gid()));
            case RAWDEV -> out.putInt(file.major()).putInt(file.minor());
            case SPACE_USED -> out.putLong(file.usedBytes());
            case TIME_ACCESS -> putTime(out, file.accessed());
            case TIME_METADATA -> putTime(out, file.changed());
            case TIME_MODIFY -> putTime(out, file.modified());
            case TIME_ACCESS_SET, TIME_MODIFY_SET -> throw new IllegalArgumentException(attribute + " cannot be read");
        }
    }

    private Volume.Space space() throws IOException {
        if (space == null) {
            space = context.export.volume.space();
        }
        return space;
    }

    private static void putTime(XdrWriter out, Instant time) {
        out.putLong(time.getEpochSecond()).putInt(time.getNano());
    }
}
