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
    private @Nullable Lock root;

    void add(Lock lock) {
        root = add(root, lock);
    }

    void remove(Lock lock) {
        root = remove(requireNonNull(root), lock);
    }

    /** Returns the lowest lock that overlaps a range and is another owner's. One that has no locks yet asks as null. */
    LockManager.@Nullable Conflict firstOverlap(LockRange wanted, @Nullable LockOwner asker) {
        Lock found = find(root, wanted, asker);
        return found == null ? null : new LockManager.Conflict(found.range, found.set.client.id, found.set.owner);
    }

    private static @Nullable Lock find(@Nullable Lock node, LockRange wanted, @Nullable LockOwner asker) {
        if (node == null
                || Long.compareUnsigned(node.highestByte, wanted.first()) < 0
                || (node.hasOneOwner && node.set.lockOwner.equals(asker))) {
            return null;
        }
        Lock lower = find(node.left, wanted, asker);
        if (lower != null || Long.compareUnsigned(node.range.first(), wanted.last()) > 0) {
            return lower;
        }
        return Long.compareUnsigned(node.range.last(), wanted.first()) >= 0 && !node.set.lockOwner.equals(asker)
                ? node
                : find(node.right, wanted, asker);
    }

    private static Lock add(@Nullable Lock node, Lock added) {
        if (node == null) {
            return added;
        }
        if (compare(added, node) < 0) {
            Lock left = add(node.left, added);
            return left.priority > node.priority
                    ? left.link(left.left, node.link(left.right, node.right))
                    : node.link(left, node.right);
        }
        Lock right = add(node.right, added);
        return right.priority > node.priority
                ? right.link(node.link(node.left, right.left), right.right)
                : node.link(node.left, right);
    }

    private static @Nullable Lock remove(Lock node, Lock lock) {
        int order = compare(lock, node);
        if (order == 0) {
            return merge(node.left, node.right);
        }
        return order < 0
                ? node.link(remove(requireNonNull(node.left), lock), node.right)
                : node.link(node.left, remove(requireNonNull(node.right), lock));
    }

    private static @Nullable Lock merge(@Nullable Lock lower, @Nullable Lock higher) {
        if (lower == null || higher == null) {
            return lower == null ? higher : lower;
        }
        return lower.priority > higher.priority
                ? lower.link(lower.left, merge(lower.right, higher))
                : higher.link(merge(lower, higher.left), higher.right);
    }

    /** The locks of one set never overlap, so no two locks compare as equal. */
    private static int compare(Lock lock, Lock node) {
        int order = Long.compareUnsigned(lock.range.first(), node.range.first());
        order = order != 0 ? order : Long.compare(lock.set.client.id, node.set.client.id);
        return order != 0 ? order : Long.compare(lock.set.id.serial(), node.set.id.serial());
    }

    /** A range and the stateid that has it, as a node of the tree. */
    static final class Lock {
        final LockRange range;
        final StateEntry.LockState set;
        private final int priority = ThreadLocalRandom.current().nextInt();
        private long highestByte;
        private boolean hasOneOwner = true;
        private @Nullable Lock left;
        private @Nullable Lock right;

        Lock(LockRange range, StateEntry.LockState set) {
            this.range = range;
            this.set = set;
            highestByte = range.last();
        }

        /** Sets the children, and returns this node. */
        private Lock link(@Nullable Lock lower, @Nullable Lock higher) {
            left = lower;
            right = higher;
            highestByte = range.last();
            hasOneOwner = true;
            include(lower);
            include(higher);
            return this;
        }

        private void include(@Nullable Lock child) {
            if (child != null) {
                highestByte =
                        Long.compareUnsigned(child.highestByte, highestByte) > 0 ? child.highestByte : highestByte;
                hasOneOwner &= child.hasOneOwner && child.set.lockOwner.equals(set.lockOwner);
            }
        }
    }
}
