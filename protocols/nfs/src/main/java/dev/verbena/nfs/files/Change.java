package dev.verbena.nfs.files;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.Node;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A file's attributes just before and after an operation, as far as it got. No other call's change comes between. */
public final class Change {
    public @Nullable FileAttributes before;
    public @Nullable FileAttributes after;

    FileAttributes begin(Node node) throws IOException {
        FileAttributes attributes = node.attributes();
        before = attributes;
        return attributes;
    }

    void end(Node node) {
        after = Export.attributesIfAny(node);
    }
}
