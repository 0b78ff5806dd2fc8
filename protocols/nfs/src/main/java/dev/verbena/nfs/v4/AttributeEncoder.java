package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Encodes the attributes of one file. */
final class AttributeEncoder {
    static final int MAY_HOLD_NON_UTF8 = 1;

    final CompoundContext context;
    final FileHandle handle;
    final FileAttributes file;
    private Volume.@Nullable Space space;

    AttributeEncoder(CompoundContext context, Node node) throws IOException {
        this.context = context;
        handle = node.handle();
        file = node.attributes();
    }

    /** Writes an fattr4. */
    void encode(XdrWriter out, Set<Attribute> wanted) throws IOException {
        AttributeBitmap.encode(out, wanted);
        int lengthAt = out.reserveInt();
        encodeValues(out, wanted);
        out.setInt(lengthAt, out.position() - lengthAt - Integer.BYTES);
    }

    void encodeValues(XdrWriter out, Set<Attribute> wanted) throws IOException {
        for (Attribute attribute : wanted) {
            attribute.value.encode(out, this);
        }
    }

    Volume.Space space() throws IOException {
        if (space == null) {
            space = context.export.volume.space();
        }
        return space;
    }
}
