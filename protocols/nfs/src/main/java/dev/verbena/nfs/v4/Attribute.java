package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileName;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.time.Instant;
import java.util.EnumSet;

/** The attributes that this server has (5.6 and 5.7), in the order of their numbers, which is their order on the wire. */
enum Attribute {
    SUPPORTED_ATTRS(0, (out, _) -> AttributeBitmap.encode(out, EnumSet.allOf(Attribute.class))),
    TYPE(1, (out, of) -> out.putInt(Nfs3Types.codeOf(of.file.type()))),
    // Handles never expire.
    FH_EXPIRE_TYPE(2, (out, _) -> out.putInt(0)),
    CHANGE(3, (out, of) -> out.putLong(of.context.export.versions.of(of.handle, of.file))),
    SIZE(4, (out, of) -> out.putLong(of.file.size())),
    LINK_SUPPORT(5, (out, _) -> out.putBoolean(true)),
    SYMLINK_SUPPORT(6, (out, _) -> out.putBoolean(true)),
    NAMED_ATTR(7, (out, _) -> out.putBoolean(false)),
    FSID(8, (out, _) -> out.putLong(Nfs3Types.FILE_SYSTEM_ID).putLong(0)),
    UNIQUE_HANDLES(9, (out, _) -> out.putBoolean(true)),
    LEASE_TIME(10, (out, of) -> out.putInt((int) of.context.clients.lease.toSeconds())),
    // Nothing failed.
    RDATTR_ERROR(11, (out, _) -> out.putInt(0)),
    ACLSUPPORT(13, (out, _) -> out.putInt(0)),
    CANSETTIME(15, (out, _) -> out.putBoolean(true)),
    CASE_INSENSITIVE(16, (out, _) -> out.putBoolean(false)),
    CASE_PRESERVING(17, (out, _) -> out.putBoolean(true)),
    CHOWN_RESTRICTED(18, (out, _) -> out.putBoolean(true)),
    FILEHANDLE(19, (out, of) -> out.putOpaque(of.handle.toBytes())),
    FILEID(20, (out, of) -> out.putLong(of.file.fileId())),
    FILES_AVAIL(21, (out, of) -> out.putLong(of.space().freeFiles())),
    FILES_FREE(22, (out, of) -> out.putLong(of.space().freeFiles())),
    FILES_TOTAL(23, (out, of) -> out.putLong(of.space().totalFiles())),
    HOMOGENEOUS(26, (out, _) -> out.putBoolean(true)),
    MAXFILESIZE(27, (out, _) -> out.putLong(Long.MAX_VALUE)),
    MAXLINK(28, (out, _) -> out.putInt(Export.MAX_LINKS)),
    MAXNAME(29, (out, _) -> out.putInt(FileName.MAX_BYTES)),
    MAXREAD(30, (out, _) -> out.putLong(Rpc.MAX_DATA)),
    MAXWRITE(31, (out, _) -> out.putLong(Rpc.MAX_DATA)),
    MODE(33, (out, of) -> out.putInt(of.file.mode())),
    NO_TRUNC(34, (out, _) -> out.putBoolean(true)),
    NUMLINKS(35, (out, of) -> out.putInt(of.file.links())),
    // Numbers in place of names, as 5.9 allows under AUTH_SYS.
    OWNER(36, (out, of) -> out.putString(Integer.toUnsignedString(of.file.uid()))),
    OWNER_GROUP(37, (out, of) -> out.putString(Integer.toUnsignedString(of.file.gid()))),
    RAWDEV(41, (out, of) -> out.putInt(of.file.major()).putInt(of.file.minor())),
    SPACE_AVAIL(42, (out, of) -> out.putLong(of.space().usableBytes())),
    SPACE_FREE(43, (out, of) -> out.putLong(of.space().freeBytes())),
    SPACE_TOTAL(44, (out, of) -> out.putLong(of.space().totalBytes())),
    SPACE_USED(45, (out, of) -> out.putLong(of.file.usedBytes())),
    TIME_ACCESS(47, (out, of) -> putTime(out, of.file.accessed())),
    TIME_ACCESS_SET(48, Attribute::refuseToRead),
    TIME_DELTA(51, (out, _) -> out.putLong(0).putInt(1)),
    TIME_METADATA(52, (out, of) -> putTime(out, of.file.changed())),
    TIME_MODIFY(53, (out, of) -> putTime(out, of.file.modified())),
    TIME_MODIFY_SET(54, Attribute::refuseToRead),
    MOUNTED_ON_FILEID(55, (out, of) -> out.putLong(of.file.fileId())),
    SUPPATTR_EXCLCREAT(75, (out, _) -> AttributeBitmap.encode(out, SettableAttributes.WITH_VERIFIER)),
    FS_CHARSET_CAP(76, (out, _) -> out.putInt(AttributeEncoder.MAY_HOLD_NON_UTF8));

    final int number;

    @SuppressWarnings("ImmutableEnumChecker") // It has no state.
    final Value value;

    Attribute(int number, Value value) {
        this.number = number;
        this.value = value;
    }

    private static void putTime(XdrWriter out, Instant time) {
        out.putLong(time.getEpochSecond()).putInt(time.getNano());
    }

    private static void refuseToRead(XdrWriter out, AttributeEncoder of) {
        throw new IllegalArgumentException("this attribute can only be set");
    }

    interface Value {
        void encode(XdrWriter out, AttributeEncoder of) throws IOException;
    }
}
