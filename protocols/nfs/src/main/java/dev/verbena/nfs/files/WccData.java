package dev.verbena.nfs.files;

import static java.util.Objects.requireNonNull;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.util.function.BooleanSupplier;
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

    private final BooleanSupplier isAbandoned;

    /** For a change that a session keeps in order. */
    public WccData() {
        this(() -> false);
    }

    /** @param isAbandoned says whether the caller's connection has ended, after which it may have made later changes */
    public WccData(BooleanSupplier isAbandoned) {
        this.isAbandoned = isAbandoned;
    }

    /** The caller holds the file's lock, if it is going to change the file. */
    FileAttributes begin(Export export, Node node) throws IOException {
        if (isAbandoned.getAsBoolean()) {
            throw new NfsException(NfsStatus.TRY_LATER);
        }
        FileAttributes attributes = node.attributes();
        before = attributes;
        versionBefore = export.versions.of(node.handle(), attributes);
        return attributes;
    }

    FileAttributes attributesBefore() {
        return requireNonNull(before);
    }

    void end(Export export, Node node) {
        FileAttributes attributes = Export.attributesIfAny(node);
        after = attributes;
        if (attributes != null && attributes.changed().equals(attributesBefore().changed())) {
            export.versions.noteChangeWithin(node.handle(), attributes.changed());
        }
        versionAfter = attributes == null ? versionBefore + 1 : export.versions.of(node.handle(), attributes);
    }

    void endUnchanged() {
        after = before;
        versionAfter = versionBefore;
    }
}
