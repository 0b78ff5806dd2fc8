package dev.verbena.nfs.v4;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.OpenFiles;
import dev.verbena.nfs.files.Permissions;
import dev.verbena.nfs.files.WccData;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.OpaqueOwner;
import dev.verbena.nfs.state.ShareReservation;
import dev.verbena.nfs.state.StateTable;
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

    private final WccData change = new WccData();
    private final Set<Attribute> attributesSet = EnumSet.noneOf(Attribute.class);

    OpenOperation(CompoundContext context) throws Nfs4Exception {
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

    static ShareReservation shareOf(int access, int deny) throws Nfs4Exception {
        int plain = access & ~(WANTS | WANTS_LATER);
        Nfs4Status.INVAL.when(plain < ShareReservation.READ
                || plain > ShareReservation.BOTH
                || (access & WANTS) > WANTS_TO_CANCEL
                || (deny & ~ShareReservation.BOTH) != 0);
        return new ShareReservation(plain, deny);
    }

    void run() throws Nfs4Exception, IOException {
        Node given = context.file();
        Nfs4Status.INVAL.when(creation != null && claim != Claim.NAME);
        StateTable stateTable = context.clients.stateTable;
        boolean reclaim = claim == Claim.PREVIOUS;
        stateTable.requireMayOpen(context.client(), owner, reclaim);
        boolean isNew = claim == Claim.NAME && findOrCreate(given, CompoundContext.check(name));
        if (!isNew) {
            useExisting(context.file());
        }
        Node file = context.file();
        try (OpenFiles.Reference _ = context.export.openFiles.keep(file)) {
            context.putStateId(
                    stateTable.open(context.client(), context.caller.uid(), owner, file.handle(), share, reclaim));
        }
        context.putChange(change);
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
    private boolean findOrCreate(Node directory, FileName entry) throws IOException {
        DirectoryAccess directories = context.export.directories;
        if (creation == null) {
            context.moveTo(directories.lookUp(context.caller, directory, entry, change));
            return false;
        }
        DirectoryAccess.Created created =
                directories.create(context.caller, directory, entry, creation.file(), creation::accepts, change);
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

    private void useExisting(Node file) throws Nfs4Exception, IOException {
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
            context.clients.stateTable.requireShare(file.handle(), needed, Nfs4Status.SHARE_DENIED);
            context.export.contents.change(
                    context.caller, true, file, AttributeChanges.none().withSize(0), null, new WccData());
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

    private record Creation(Mode mode, long verifier, SettableAttributes settings) {
        static Creation decode(XdrReader in) throws Nfs4Exception {
            Mode mode = in.getEnum(Mode.values());
            Creation creation = switch (mode) {
                case UNCHECKED, GUARDED -> new Creation(mode, 0, SettableAttributes.decode(in));
                case EXCLUSIVE -> new Creation(mode, in.getLong(), SettableAttributes.NONE);
                case EXCLUSIVE_WITH_ATTRIBUTES -> new Creation(mode, in.getLong(), SettableAttributes.decode(in));
            };
            Nfs4Status.INVAL.when(
                    creation.isExclusive() && !SettableAttributes.WITH_VERIFIER.containsAll(creation.settings.named()));
            return creation;
        }

        boolean isExclusive() {
            return mode == Mode.EXCLUSIVE || mode == Mode.EXCLUSIVE_WITH_ATTRIBUTES;
        }

        NewFile file() {
            return NewFile.of(FileType.REGULAR)
                    .withAttributes(
                            isExclusive() ? DirectoryAccess.stamped(settings.changes(), verifier) : settings.changes());
        }

        boolean accepts(FileAttributes existing) {
            long size = settings.changes().size().orElse(0);
            return mode == Mode.UNCHECKED || (isExclusive() && DirectoryAccess.isStamped(existing, verifier, size));
        }
    }
}
