package dev.verbena.nfs.v4;

/** The attributes that this server has (5.6 and 5.7), in the order of their numbers, which is their order on the wire. */
enum Attribute {
    SUPPORTED_ATTRS(0),
    TYPE(1),
    FH_EXPIRE_TYPE(2),
    CHANGE(3),
    SIZE(4),
    LINK_SUPPORT(5),
    SYMLINK_SUPPORT(6),
    NAMED_ATTR(7),
    FSID(8),
    UNIQUE_HANDLES(9),
    LEASE_TIME(10),
    RDATTR_ERROR(11),
    ACLSUPPORT(13),
    CANSETTIME(15),
    CASE_INSENSITIVE(16),
    CASE_PRESERVING(17),
    CHOWN_RESTRICTED(18),
    FILEHANDLE(19),
    FILEID(20),
    FILES_AVAIL(21),
    FILES_FREE(22),
    FILES_TOTAL(23),
    HOMOGENEOUS(26),
    MAXFILESIZE(27),
    MAXLINK(28),
    MAXNAME(29),
    MAXREAD(30),
    MAXWRITE(31),
    MODE(33),
    NO_TRUNC(34),
    NUMLINKS(35),
    OWNER(36),
    OWNER_GROUP(37),
    RAWDEV(41),
    SPACE_AVAIL(42),
    SPACE_FREE(43),
    SPACE_TOTAL(44),
    SPACE_USED(45),
    TIME_ACCESS(47),
    TIME_ACCESS_SET(48),
    TIME_DELTA(51),
    TIME_METADATA(52),
    TIME_MODIFY(53),
    TIME_MODIFY_SET(54),
    MOUNTED_ON_FILEID(55),
    SUPPATTR_EXCLCREAT(75),
    FS_CHARSET_CAP(76);

    final int number;

    Attribute(int number) {
        this.number = number;
    }
}
