package dev.verbena.cli.nfs;

import dev.verbena.cli.file.FileAccess;
import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.util.Optional;

/** The mode, owner and ACL of a file on a server. */
record NfsFileAttributes(Node node) implements FileAccess.Accessor {
    @Override
    public FileAccess access() throws IOException {
        FileAttributes file = node.attributes();
        return new FileAccess(file.mode(), file.uid(), file.gid(), PosixAcl.decode(node.acl(AclType.ACCESS)));
    }

    @Override
    public String whyOwnedBy(FileAccess made) {
        return ". The server takes you for " + made.owner()
                + ": it may squash root, or know only the groups of its user database";
    }

    @Override
    public void setOwner(int uid, int gid) throws IOException {
        node.change(AttributeChanges.none().withUid(uid).withGid(gid));
    }

    @Override
    public void setAcl(Optional<PosixAcl> acl) throws IOException {
        node.setAcl(AclType.ACCESS, acl.map(PosixAcl::encode).orElseGet(() -> new byte[0]));
    }

    @Override
    public void setMode(int mode) throws IOException {
        node.change(AttributeChanges.none().withMode(mode));
    }
}
