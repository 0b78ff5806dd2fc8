package dev.verbena.nfs.v4;

import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.EnumSet;
import java.util.Set;

/**
 * A set of attributes, as a client named it.
 *
 * @param hasOthers whether it named any that this server lacks
 */
record AttributeBitmap(Set<Attribute> known, boolean hasOthers) {
    private static final int WORDS = 3;
    private static final int MAX_WORDS = 64;

    static AttributeBitmap decode(XdrReader in) {
        int count = in.getAtMost(MAX_WORDS);
        int[] words = new int[Math.max(count, WORDS)];
        int named = 0;
        for (int word = 0; word < count; word++) {
            words[word] = in.getInt();
            named += Integer.bitCount(words[word]);
        }
        Set<Attribute> known = EnumSet.allOf(Attribute.class);
        known.removeIf(one -> (words[one.number / Integer.SIZE] & 1 << one.number) == 0);
        return new AttributeBitmap(known, named > known.size());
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
    Set<Attribute> toRead() {
        Nfs4Status.INVAL.when(known.contains(Attribute.TIME_ACCESS_SET) || known.contains(Attribute.TIME_MODIFY_SET));
        return known;
    }
}
