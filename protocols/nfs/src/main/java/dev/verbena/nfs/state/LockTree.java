package dev.verbena.nfs.state;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * The locks of one kind that all owners hold on a file: an interval tree, balanced as a treap. Each call takes logarithmic time. Guarded by its {@link ClientTable}.
 *
 * <p>Each node knows the last byte that is locked in its subtree, and whether one owner has all of that subtree. So a search skips
 * both what ends too early and the asking owner's own locks.
 */
final class LockTree {
    private @Nullable Node root;

    void add(LockRange range, StateEntry.LockState set) {
        root = add(root, new Node(range, set));
    }

    void remove(LockRange range, StateEntry.LockState set) {
        root = remove(requireNonNull(root), range, set);
    }

    /** Returns the lowest lock that overlaps a range and is another owner's. One that has no locks yet asks as null. */
    LockManager.@Nullable Conflict firstOverlap(LockRange wanted, @Nullable LockOwner asker) {
        Node found = find(root, wanted, asker);
        return found == null ? null : new LockManager.Conflict(found.range, found.set.client.id, found.set.owner);
    }

    private static @Nullable Node find(@Nullable Node node, LockRange wanted, @Nullable LockOwner asker) {
        if (node == null
                || Long.compareUnsigned(node.highestByte, wanted.first()) < 0
                || (node.hasOneOwner && node.set.lockOwner.equals(asker))) {
            return null;
        }
        Node lower = find(node.left, wanted, asker);
        if (lower != null || Long.compareUnsigned(node.range.first(), wanted.last()) > 0) {
            return lower;
        }
        return Long.compareUnsigned(node.range.last(), wanted.first()) >= 0 && !node.set.lockOwner.equals(asker)
                ? node
                : find(node.right, wanted, asker);
    }

    private static Node add(@Nullable Node node, Node added) {
        if (node == null) {
            return added;
        }
        if (compare(added.range, added.set, node) < 0) {
            Node left = add(node.left, added);
            return left.priority > node.priority
                    ? left.link(left.left, node.link(left.right, node.right))
                    : node.link(left, node.right);
        }
        Node right = add(node.right, added);
        return right.priority > node.priority
                ? right.link(node.link(node.left, right.left), right.right)
                : node.link(node.left, right);
    }

    private static @Nullable Node remove(Node node, LockRange range, StateEntry.LockState set) {
        int order = compare(range, set, node);
        if (order == 0) {
            return merge(node.left, node.right);
        }
        return order < 0
                ? node.link(remove(requireNonNull(node.left), range, set), node.right)
                : node.link(node.left, remove(requireNonNull(node.right), range, set));
    }

    private static @Nullable Node merge(@Nullable Node lower, @Nullable Node higher) {
        if (lower == null || higher == null) {
            return lower == null ? higher : lower;
        }
        return lower.priority > higher.priority
                ? lower.link(lower.left, merge(lower.right, higher))
                : higher.link(merge(lower, higher.left), higher.right);
    }

    /** The locks of one set never overlap, so no two locks compare as equal. */
    private static int compare(LockRange range, StateEntry.LockState set, Node node) {
        int order = Long.compareUnsigned(range.first(), node.range.first());
        order = order != 0 ? order : Long.compare(set.client.id, node.set.client.id);
        return order != 0 ? order : Long.compare(set.id.serial(), node.set.id.serial());
    }

    private static final class Node {
        final LockRange range;
        final StateEntry.LockState set;
        final int priority = ThreadLocalRandom.current().nextInt();
        long highestByte;
        boolean hasOneOwner = true;

        @Nullable
        Node left;

        @Nullable
        Node right;

        Node(LockRange range, StateEntry.LockState set) {
            this.range = range;
            this.set = set;
            highestByte = range.last();
        }

        /** Sets the children, and returns this node. */
        Node link(@Nullable Node lower, @Nullable Node higher) {
            left = lower;
            right = higher;
            highestByte = range.last();
            hasOneOwner = true;
            include(lower);
            include(higher);
            return this;
        }

        private void include(@Nullable Node child) {
            if (child != null) {
                highestByte =
                        Long.compareUnsigned(child.highestByte, highestByte) > 0 ? child.highestByte : highestByte;
                hasOneOwner &= child.hasOneOwner && child.set.lockOwner.equals(set.lockOwner);
            }
        }
    }
}
