package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;
import static java.util.Objects.requireNonNull;

import dev.verbena.common.Closer;
import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/**
 * Keeps the other users of this machine to the files that they could find directly. Thread-safe.
 *
 * <p>A handle skips the directories above its file, and can be guessed. So when a connection uses one that it was not given, the
 * server walks to the file as that user, from the machine's root. After that the handle counts as an open descriptor does.
 */
final class LocalUsers {
    private static final int REMEMBERED = 16_384;

    private final LocalVolume volume;
    private final DirectoryAccess directories;
    private final SequencedSet<Reached> reached = new LinkedHashSet<>();

    LocalUsers(LocalVolume volume, DirectoryAccess directories) {
        this.volume = volume;
        this.directories = directories;
    }

    /** Returns the node if the user can reach it. Otherwise it closes the node, and throws this status. */
    Node admit(Credentials caller, LocalUser user, Node node, NfsStatus refusal) throws IOException {
        try {
            Reached key = new Reached(user, node.handle());
            if (!refresh(key)) {
                failIf(!reachesRoot(user, requireNonNull(caller.localPeer())) || !leadsTo(caller, node, 2), refusal);
                remember(key);
            }
            return node;
        } catch (IOException | RuntimeException e) {
            Closer.closeOrWarn(node);
            throw e;
        }
    }

    /** Prepares a node that the user has come to by a name, by a parent or by an open. */
    void onReached(LocalUser user, Node node) {
        volume.useForLocalUser(node);
        remember(new Reached(user, node.handle()));
    }

    private boolean reachesRoot(LocalUser user, Log.Peer peer) throws IOException {
        boolean reaches = user.mayOpen(volume.path(), 0);
        if (!reaches) {
            Log.event(
                    PeerEvent.REFUSE,
                    peer,
                    "refused " + user + " of this machine at " + peer
                            + ", who may not search a directory above the export" + RpcServer.TRUST_ALL);
        }
        return reaches;
    }

    /** A further walk is for a file that was renamed during the one before. */
    private boolean leadsTo(Credentials caller, Node wanted, int walks) throws IOException {
        return walks > 0 && (leadsTo(caller, wanted) || leadsTo(caller, wanted, walks - 1));
    }

    private boolean leadsTo(Credentials caller, Node wanted) throws IOException {
        Node at = volume.root();
        try {
            volume.useForLocalUser(at);
            for (FileName name : volume.namesOf(wanted)) {
                try (Node directory = at) {
                    at = directories.lookUp(caller, directory, name);
                }
            }
            return at.handle().equals(wanted.handle());
        } catch (NfsException e) {
            return switch (e.status()) {
                case ACCESS_DENIED, NO_SUCH_FILE, NOT_DIRECTORY -> false;
                default -> throw e;
            };
        } finally {
            at.close();
        }
    }

    private synchronized boolean refresh(Reached key) {
        return reached.remove(key) && reached.add(key);
    }

    private synchronized void remember(Reached key) {
        reached.addLast(key);
        if (reached.size() > REMEMBERED) {
            reached.removeFirst();
        }
    }

    /** Each connection has a {@link LocalUser} of its own, which equals no other. */
    private record Reached(LocalUser user, FileHandle file) {}
}
