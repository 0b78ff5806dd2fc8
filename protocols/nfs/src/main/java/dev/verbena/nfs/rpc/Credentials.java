package dev.verbena.nfs.rpc;

import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Who a caller says that it is (RFC 5531, appendix A).
 *
 * @param localUser set on a server whose caller is another user of its machine, and so is not taken at its word
 * @param localPeer that user's connection, for the log
 */
public record Credentials(
        int uid, int gid, List<Integer> groups, @Nullable LocalUser localUser, Log.@Nullable Peer localPeer) {
    public static final int NOBODY = 65534;
    public static final int MAX_GROUPS = 16;
    public static final Credentials ANONYMOUS = new Credentials(NOBODY, NOBODY, List.of());

    private static final int MAX_MACHINE_NAME = 255;

    public Credentials(int uid, int gid, List<Integer> groups) {
        this(uid, gid, groups, null, null);
    }

    /** Reads the parameters of AUTH_SYS. */
    public static Credentials decode(XdrReader in) {
        in.getInt();
        in.getOpaque(MAX_MACHINE_NAME);
        int uid = in.getInt();
        int gid = in.getInt();
        Integer[] groups = new Integer[in.getAtMost(MAX_GROUPS)];
        Arrays.setAll(groups, _ -> in.getInt());
        return new Credentials(uid, gid, List.of(groups));
    }

    byte[] encode() {
        XdrWriter out = new XdrWriter(Rpc.MAX_AUTH_BYTES).putInt(0).putString("verbena");
        out.putInt(uid).putInt(gid).putInt(groups.size());
        groups.forEach(out::putInt);
        return out.toBytes();
    }

    /** Returns who the caller really is. Its claim only picks, among its own groups, the one for new files. */
    Credentials replacedBy(LocalUser user, Log.Peer peer) {
        List<Integer> own = user.groups();
        int usual = own.isEmpty() ? (gid == user.uid() ? gid : NOBODY) : own.getFirst();
        return new Credentials(user.uid(), own.contains(gid) ? gid : usual, own, user, peer);
    }

    public boolean isRoot() {
        return uid == 0;
    }

    public boolean isIn(int group) {
        return (gid == group && localUser == null) || groups.contains(group);
    }
}
