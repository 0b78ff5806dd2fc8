package dev.verbena.nfs.directory;

import dev.verbena.nfs.NfsException;
import java.time.Duration;
import java.time.Instant;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** Gives each file of one export a generation that no later file with its inode number has. Thread-safe. */
final class Generations {
    static final int EXT4 = 0xEF53;
    static final int XFS = 0x5846_5342;
    static final int BTRFS = 0x9123_683E;
    static final int F2FS = 0xF2F5_2010;
    /**
     * The types of {@code statfs} whose own handles differ for each use of an inode number. Since Linux 6.7 every file
     * system gives a handle, but many put no generation into it, and FUSE leaves that to its daemon.
     */
    private static final Set<Integer> WITH_GENERATIONS = Set.of(
            EXT4, // also ext2 and ext3
            XFS,
            BTRFS,
            0x0102_1994, // tmpfs
            F2FS,
            0xCA45_1A4E, // bcachefs
            0x2FC1_2FC1, // ZFS
            0x3153_464A, // JFS
            0x3434, // NILFS
            0x0116_1970, // GFS2
            0x7461_636F, // OCFS2
            0x7366_746E, // NTFS3
            0x4D44, // FAT
            0x2011_BAB0, // exFAT
            0x6969, // NFS
            0x00C3_6400, // CephFS
            0x0BD0_0BD0, // Lustre
            0x4750_4653); // GPFS

    private static final int OVERLAYFS = 0x794C_7630;

    /** The types of handle by which overlayfs passes on that of a layer. */
    private static final Set<Integer> OF_A_LAYER = Set.of(0xF8, 0xFB);

    /** Twice the longest tick of the clock that Linux stamps files with. */
    static final Duration TICK = Duration.ofMillis(20);

    private static final Executor AFTER_A_TICK =
            CompletableFuture.delayedExecutor(TICK.toNanos(), TimeUnit.NANOSECONDS, Runnable::run);

    final HandleFields.Source source;

    private final Set<Long> newborn = ConcurrentHashMap.newKeySet();

    Generations(HandleFields.Source source) {
        this.source = source;
    }

    /** Returns whether the source tells apart the files of the file system that this directory is on. */
    boolean areDistinct(OpenDescriptor root, Stat stat, int fileSystem) {
        return switch (source) {
            case KERNEL_HANDLE, KERNEL_ID ->
                WITH_GENERATIONS.contains(fileSystem)
                        || (fileSystem == OVERLAYFS && OF_A_LAYER.contains(source.typeOfHandle(root)));
            case BIRTH_TIME -> stat.born().filter(Instant.EPOCH::isBefore).isPresent();
            case NONE -> false;
        };
    }

    /**
     * Returns whether a new file system can give this directory and its files the same handles. Btrfs counts its
     * generations from 1, and mkfs.ext4 gives 0 to what it makes. The ID of both follows from their UUID, and so is stable.
     */
    boolean repeatOnANewFileSystem(OpenDescriptor root, int fileSystem) {
        return source == HandleFields.Source.KERNEL_HANDLE
                && (fileSystem == BTRFS || (fileSystem == EXT4 && source.endsInZeroGeneration(root)));
    }

    /** Returns the generation for a handle that is about to be given out. */
    long issue(OpenDescriptor file, Stat stat) throws NfsException {
        if (source == HandleFields.Source.BIRTH_TIME) {
            keepIfNewborn(file, stat);
        }
        return source.generationOf(file, stat).orElse(0);
    }

    /** Two files of one tick have the same birth time. An open descriptor keeps the inode from a second one until then. */
    private void keepIfNewborn(OpenDescriptor file, Stat stat) throws NfsException {
        boolean isNew = stat.born()
                .filter(born -> Duration.between(born, Instant.now()).abs().compareTo(TICK) < 0)
                .isPresent();
        if (isNew) {
            OpenDescriptor kept = file.duplicate();
            if (!newborn.add(stat.inode)) {
                kept.close();
                return;
            }
            AFTER_A_TICK.execute(() -> {
                newborn.remove(stat.inode);
                kept.close();
            });
        }
    }
}
