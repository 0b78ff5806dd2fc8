package dev.verbena.nfs.v4;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Permissions;
import dev.verbena.nfs.files.WccData;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.OpaqueOwner;
import dev.verbena.nfs.state.ShareReservation;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One OPEN (18.16). */
final class OpenOperation {
    private static final int WANTS = 0xFF00;
    private static final int WANTS_NONE = 0x400;
    private static final int WANTS_TO_CANCEL = 0x500;
    private static final int WANTS_LATER = 0x3_0000;
    private static final int POSIX_LOCKS = 4;
    private static final int NO_DELEGATION = 0;
    private static final int NO_DELEGATION_BECAUSE = 3;
    private static final int NOT_WANTED = 0;
    private static final int NOT_FOR_THIS_TYPE = 3;
    private static final int CANCELLED = 7;

    private final CompoundContext context;
    private final ShareReservation share;
    private final int wants;
    private final OpaqueOwner owner;
    private final @Nullable Creation creation;
    private final Claim claim;
    private final byte[] name;
    private final Set<Attribute> attributesSet = EnumSet.noneOf(Attribute.class);

    OpenOperation(CompoundContext context) {
        this.context = context;
        XdrReader in = context.in;
        // NFSv4.0's sequence number, and before the owner its client ID.
        in.getInt();
        int access = in.getInt();
        share = shareOf(access, in.getInt());
        wants = access & WANTS;
        in.getLong();
        owner = OpaqueOwner.decode(in);
        creation = in.getBoolean() ? Creation.decode(in) : null;
        claim = in.getEnum(Claim.values());
        name = claim == Claim.NAME ? context.getName() : new byte[0];
        switch (claim) {
            case NAME, HANDLE -> {}
            case PREVIOUS -> in.getAtMost(NO_DELEGATION_BECAUSE);
            // There never was a delegation.
            case DELEGATION, DELEGATION_BY_HANDLE -> throw new Nfs4Exception(Nfs4Status.BAD_STATEID);
            case FORMER_DELEGATION, FORMER_DELEGATION_BY_HANDLE -> throw new Nfs4Exception(Nfs4Status.RECLAIM_BAD);
        }
    }

    static ShareReservation shareOf(int access, int deny) {
        int plain = access & ~(WANTS | WANTS_LATER);
        Nfs4Status.INVAL.when(plain < ShareReservation.READ
                || plain > ShareReservation.BOTH
                || (access & WANTS) > WANTS_TO_CANCEL
                || (deny & ~ShareReservation.BOTH) != 0);
        return new ShareReservation(plain, deny);
    }

    void run() throws IOException {
        Node given = context.file();
        Nfs4Status.INVAL.when(creation != null && claim != Claim.NAME);
        boolean reclaim = claim == Claim.PREVIOUS;
        context.states.requireMayOpen(context.client(), owner, reclaim);
        DirectoryAccess.Entry entry = claim == Claim.NAME ? context.entry(name) : null;
        if (entry == null || !findOrCreate(entry)) {
            useExisting(context.file());
        }
        Node file = context.file();
        context.export.openFiles.keep(file);
        try {
            context.putStateId(
                    context.states.open(context.client(), context.caller.uid(), owner, file.handle(), share, reclaim));
        } finally {
            context.export.openFiles.release(file.handle());
        }
        context.putChange(entry == null ? new WccData(context, given) : entry.change());
        context.out.putInt(POSIX_LOCKS);
        AttributeBitmap.encode(context.out, attributesSet);
        if (wants == 0) {
            context.out.putInt(NO_DELEGATION);
        } else {
            int reason = wants == WANTS_NONE ? NOT_WANTED : wants == WANTS_TO_CANCEL ? CANCELLED : NOT_FOR_THIS_TYPE;
            context.out.putInt(NO_DELEGATION_BECAUSE).putInt(reason);
        }
    }

    /** Makes the file the current one, and returns whether it is new. */
    private boolean findOrCreate(DirectoryAccess.Entry entry) throws IOException {
        DirectoryAccess directories = context.export.directories;
        if (creation == null) {
            context.moveTo(directories.lookUp(context.caller, entry));
            return false;
        }
        DirectoryAccess.Created created = directories.create(context.caller, entry, creation.file(), creation::accepts);
        context.moveTo(created.node());
        if (created.isNew() || creation.isExclusive()) {
            attributesSet.addAll(creation.settings.named());
        }
        if (creation.isExclusive()) {
            // These hold the verifier, and the client sets them next.
            Collections.addAll(attributesSet, Attribute.TIME_ACCESS, Attribute.TIME_MODIFY);
        }
        return created.isNew();
    }

    private void useExisting(Node file) throws IOException {
        FileAttributes attributes = file.attributes();
        ErrorMapper.requireRegular(attributes);
        boolean truncates = creation != null
                && !creation.isExclusive()
                && creation.settings.changes().size().orElse(1) == 0;
        ShareReservation needed = truncates ? share.plus(new ShareReservation(ShareReservation.WRITE, 0)) : share;
        // Whoever opens a file again had it open, perhaps since before its mode was set.
        boolean again = claim == Claim.PREVIOUS || (creation != null && creation.isExclusive());
        if (needed.allows(ShareReservation.WRITE)) {
            context.export.requireWritable();
        }
        int rights = (needed.allows(ShareReservation.READ) ? Permissions.READ : 0)
                | (needed.allows(ShareReservation.WRITE) ? Permissions.WRITE : 0);
        Permissions.requireToOpen(context.caller, file, attributes, rights, again);
        if (truncates) {
            context.states.requireShare(file.handle(), needed, Nfs4Status.SHARE_DENIED);
            context.export.contents.change(
                    context, true, file, AttributeChanges.none().withSize(0), null);
            attributesSet.add(Attribute.SIZE);
        }
    }

    /** In the order of their numbers, as are the modes. */
    private enum Claim {
        NAME,
        PREVIOUS,
        DELEGATION,
        FORMER_DELEGATION,
        HANDLE,
        DELEGATION_BY_HANDLE,
        FORMER_DELEGATION_BY_HANDLE
    }

    private enum Mode {
        UNCHECKED,
        GUARDED,
        EXCLUSIVE,
        EXCLUSIVE_WITH_ATTRIBUTES
    }

    private record Creation(Mode mode, boolean isExclusive, long verifier, SettableAttributes settings) {
        static Creation decode(XdrReader in) {
            Mode mode = in.getEnum(Mode.values());
            boolean exclusive = mode == Mode.EXCLUSIVE || mode == Mode.EXCLUSIVE_WITH_ATTRIBUTES;
            long verifier = exclusive ? in.getLong() : 0;
            SettableAttributes settings =
                    mode == Mode.EXCLUSIVE ? SettableAttributes.NONE : SettableAttributes.decode(in);
            Nfs4Status.INVAL.when(exclusive && !SettableAttributes.WITH_VERIFIER.containsAll(settings.named()));
            return new Creation(mode, exclusive, verifier, settings);
        }

        NewFile file() {
            AttributeChanges asked = settings.changes();
            return NewFile.of(FileType.REGULAR)
                    .withAttributes(isExclusive ? DirectoryAccess.stamped(asked, verifier) : asked);
        }

        boolean accepts(FileAttributes existing) {
            long size = settings.changes().size().orElse(0);
            return mode == Mode.UNCHECKED || (isExclusive() && DirectoryAccess.isStamped(existing, verifier, size));
        }
    }
}
