package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;
import static java.util.Objects.requireNonNull;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Weak cache consistency data: a file's attributes just before and after an operation, as far as it got. No other call's change
 * comes between.
 */
public final class WccData {
    public @Nullable FileAttributes before;
    public @Nullable FileAttributes after;
    public long versionBefore;
    public long versionAfter;

    private final NfsCall call;
    private final Node node;

    public WccData(NfsCall call, Node node) {
        this.call = call;
        this.node = node;
    }

    /** The caller holds the file's lock, if it is going to change the file. */
    FileAttributes begin() throws IOException {
        failIf(call.isAbandoned(), NfsStatus.TRY_LATER);
        before = node.attributes();
        versionBefore = call.export.versions.of(node.handle(), before);
        return before;
    }

    FileAttributes attributesBefore() {
        return requireNonNull(before);
    }

    void end() {
        after = Export.attributesIfAny(node);
        if (after != null && after.changed().equals(attributesBefore().changed())) {
            call.export.versions.noteChangeWithin(node.handle(), after.changed());
        }
        versionAfter = after == null ? versionBefore + 1 : call.export.versions.of(node.handle(), after);
    }

    void endUnchanged() {
        after = before;
        versionAfter = versionBefore;
    }
}
