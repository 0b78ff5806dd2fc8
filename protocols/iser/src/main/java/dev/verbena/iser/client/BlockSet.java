package dev.verbena.iser.client;

import java.util.Arrays;
import java.util.BitSet;

/**
 * A set of a disk's blocks, as a radix tree with bitmaps for leaves. Offsets are in bytes, and are multiples of 512. Not thread-safe.
 *
 * <p>Only a range that is partly in the set has a node. Beyond {@link #MAX_NODES}, an addition takes in the whole range of a leaf that it
 * would need, and beyond twice that, of a branch too. A removal is always exact, so removals in any order empty the set.
 */
final class BlockSet {
    /** The bytes that a leaf covers. */
    static final int CHUNK = 2 << 20;

    /** As leaves, about 40 MiB of heap. */
    static final int MAX_NODES = 65_536;

    private static final int BLOCK = 512;
    private static final int FANOUT = 64;

    // Spans, and the positions within a node, count blocks.
    private static final int LEAF_SPAN = CHUNK / BLOCK;
    private static final long ROOT_SPAN = Long.MAX_VALUE / BLOCK + 1;

    private Node root = Uniform.EMPTY;
    private int nodes;

    /** The end of the highest addition. What was taken in behind it may lie beyond the disk. */
    private long ceiling;

    boolean isEmpty() {
        return root == Uniform.EMPTY;
    }

    long first() {
        return edge(root, ROOT_SPAN, false) * BLOCK;
    }

    long end() {
        return isEmpty() ? 0 : Math.min(edge(root, ROOT_SPAN, true), ceiling / BLOCK) * BLOCK;
    }

    void add(long from, long to) {
        if (from < to) {
            ceiling = Math.max(ceiling, to);
            root = fill(root, ROOT_SPAN, from / BLOCK, to / BLOCK, Uniform.FULL);
        }
    }

    void remove(long from, long to) {
        if (from < to) {
            root = fill(root, ROOT_SPAN, from / BLOCK, to < ceiling ? to / BLOCK : ROOT_SPAN, Uniform.EMPTY);
        }
    }

    /** Moves all of another set into this one. */
    void takeAll(BlockSet other) {
        ceiling = Math.max(ceiling, other.ceiling);
        root = union(root, ROOT_SPAN, other.root);
        other.root = other.replace(other.root, Uniform.EMPTY);
    }

    /** Returns where the blocks of a node that is not empty begin or end. */
    private static long edge(Node node, long span, boolean isEnd) {
        if (node instanceof Branch(Node[] children)) {
            int index = isEnd ? FANOUT - 1 : 0;
            while (children[index] == Uniform.EMPTY) {
                index += isEnd ? -1 : 1;
            }
            return index * (span / FANOUT) + edge(children[index], span / FANOUT, isEnd);
        }
        return node instanceof Leaf(BitSet bits) ? (isEnd ? bits.length() : bits.nextSetBit(0)) : (isEnd ? span : 0);
    }

    private Node fill(Node old, long span, long from, long to, Uniform value) {
        if (old.equals(value) || to - from == span || mustTakeIn(old, span)) {
            return replace(old, value);
        }
        Node node = split(old, span);
        if (node instanceof Leaf(BitSet bits)) {
            bits.set((int) from, (int) to, value == Uniform.FULL);
        } else if (node instanceof Branch(Node[] children)) {
            long step = span / FANOUT;
            for (int index = (int) (from / step); index * step < to; index++) {
                long base = index * step;
                children[index] =
                        fill(children[index], step, Math.max(from - base, 0), Math.min(to - base, step), value);
            }
        }
        return collapse(node, value);
    }

    private Node union(Node old, long span, Node other) {
        if (other == Uniform.EMPTY || old == Uniform.FULL) {
            return old;
        }
        Node node = other == Uniform.FULL || mustTakeIn(old, span) ? replace(old, Uniform.FULL) : split(old, span);
        if (node instanceof Leaf(BitSet bits) && other instanceof Leaf(BitSet more)) {
            bits.or(more);
        } else if (node instanceof Branch(Node[] children) && other instanceof Branch(Node[] more)) {
            Arrays.setAll(children, index -> union(children[index], span / FANOUT, more[index]));
        }
        return collapse(node, Uniform.FULL);
    }

    private boolean mustTakeIn(Node node, long span) {
        return node == Uniform.EMPTY && nodes >= (span == LEAF_SPAN ? MAX_NODES : 2 * MAX_NODES);
    }

    /** Returns a leaf or a branch with the same blocks. */
    private Node split(Node node, long span) {
        if (!(node instanceof Uniform)) {
            return node;
        }
        nodes++;
        if (span == LEAF_SPAN) {
            BitSet bits = new BitSet(LEAF_SPAN);
            bits.set(0, LEAF_SPAN, node == Uniform.FULL);
            return new Leaf(bits);
        }
        Node[] children = new Node[FANOUT];
        Arrays.fill(children, node);
        return new Branch(children);
    }

    /** Drops a node whose blocks all have one value. */
    private Node collapse(Node node, Uniform value) {
        if (node instanceof Branch(Node[] children)) {
            for (Node child : children) {
                if (!child.equals(value)) {
                    return node;
                }
            }
        } else if (node instanceof Leaf(BitSet bits)
                && (value == Uniform.FULL ? bits.nextClearBit(0) < LEAF_SPAN : !bits.isEmpty())) {
            return node;
        }
        return replace(node, value);
    }

    private Node replace(Node node, Uniform value) {
        if (node instanceof Branch(Node[] children)) {
            Arrays.stream(children).forEach(child -> replace(child, value));
        }
        nodes -= node instanceof Uniform ? 0 : 1;
        return value;
    }

    private sealed interface Node {}

    private enum Uniform implements Node {
        EMPTY,
        FULL
    }

    private record Leaf(BitSet bits) implements Node {}

    @SuppressWarnings("ArrayRecordComponent") // No two are compared.
    private record Branch(Node[] children) implements Node {}
}
