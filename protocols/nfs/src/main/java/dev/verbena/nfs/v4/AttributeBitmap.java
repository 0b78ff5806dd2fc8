package dev.verbena.nfs.v4;

import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A set of attributes, as a client named it.
 *
 * @param hasOthers whether it named any that this server lacks
 */
record AttributeBitmap(Set<Attribute> known, boolean hasOthers) {
    private static final int WORDS = 3;
    private static final int MAX_WORDS = 64;
    private static final @Nullable Attribute[] BY_NUMBER = new Attribute[WORDS * Integer.SIZE];

    static {
        for (Attribute attribute : Attribute.values()) {
            BY_NUMBER[attribute.number] = attribute;
        }
    }

    static AttributeBitmap decode(XdrReader in) {
        Set<Attribute> known = EnumSet.noneOf(Attribute.class);
        boolean hasOthers = false;
        int words = in.getAtMost(MAX_WORDS);
        for (int word = 0; word < words; word++) {
            for (int bits = in.getInt(); bits != 0; bits &= bits - 1) {
                Attribute attribute =
                        word < WORDS ? BY_NUMBER[word * Integer.SIZE + Integer.numberOfTrailingZeros(bits)] : null;
                if (attribute == null) {
                    hasOthers = true;
                } else {
                    known.add(attribute);
                }
            }
        }
        return new AttributeBitmap(known, hasOthers);
    }

    static void encode(XdrWriter out, Set<Attribute> attributes) {
        int[] words = new int[WORDS];
        int used = 0;
        for (Attribute attribute : attributes) {
            words[attribute.number / Integer.SIZE] |= 1 << attribute.number;
            used = Math.max(used, attribute.number / Integer.SIZE + 1);
        }
        out.putInt(used);
        for (int word = 0; word < used; word++) {
            out.putInt(words[word]);
        }
    }

    /** Returns those to read, of which none may be one that is only ever set (5.5). */
    Set<Attribute> toRead() throws Nfs4Exception {
        Nfs4Status.INVAL.when(known.contains(Attribute.TIME_ACCESS_SET) || known.contains(Attribute.TIME_MODIFY_SET));
        return known;
    }
}
