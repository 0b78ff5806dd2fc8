package dev.verbena.iser.identity;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.Log;
import dev.verbena.iser.Disk;
import dev.verbena.iser.scsi.DiskIdentity;
import dev.verbena.iser.scsi.FileDisk;
import dev.verbena.iser.scsi.LogicalUnits;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Gives each disk of a target its NAA name, at the target's start.
 *
 * <ol>
 *   <li>A disk that has a {@link NaaClaim} keeps its name, whatever its LUN, path or target. The exception is a read-only
 *       image at a target's first start: releases that kept no claims let targets share one, each under a name of its own.
 *   <li>Any other gets the name that follows from the target's name and its LUN, which is what hosts know from releases that
 *       kept no claims. That name must be unclaimed, and the new claim must be stored before a host can learn it.
 *   <li>Failing that, it gets a name that follows from its {@link Fingerprint}. No other disk can get that one, even if all
 *       claims are lost.
 * </ol>
 *
 * <p>Claims are kept in the {@link ClaimStore}, and in {@link ClaimAttributes} beside the data. Where the two differ, the store
 * wins.
 */
public final class NaaAssigner {
    private final String targetName;

    /** The names that follow from the target's name and any LUN. */
    private final Set<Long> namesOfLuns;

    private final List<DiskToName> subjects;
    private final ClaimStore store;

    /** By LUN. */
    private final Map<Integer, Long> names = new HashMap<>();

    private NaaAssigner(String targetName, List<DiskToName> subjects, ClaimStore store) {
        this.targetName = targetName;
        namesOfLuns = IntStream.range(0, LogicalUnits.MAX_LUNS)
                .mapToObj(lun -> DiskToName.nameFrom(DiskToName.positionOf(targetName, lun)))
                .collect(Collectors.toSet());
        this.subjects = subjects;
        this.store = store;
    }

    /**
     * Returns the identities by LUN. Synchronized, since a file lock keeps out only other processes.
     *
     * @param stateDirectory null for the usual one
     */
    public static synchronized List<DiskIdentity> assign(
            String targetName, List<Disk> disks, @Nullable Path stateDirectory) throws IOException {
        List<DiskToName> subjects = new ArrayList<>();
        for (Disk disk : disks) {
            subjects.add(DiskToName.of(disk, targetName, subjects.size()));
        }
        try (StateDirectory state =
                stateDirectory == null ? StateDirectory.usual() : StateDirectory.named(stateDirectory)) {
            return new NaaAssigner(targetName, subjects, state.load()).assign(state);
        }
    }

    private List<DiskIdentity> assign(StateDirectory state) throws IOException {
        List<FileDisk> files =
                subjects.stream().map(DiskToName::file).filter(Objects::nonNull).toList();
        files.forEach(file -> ClaimAttributes.onImage(file).forEach(store::learn));
        files.forEach(file -> ClaimAttributes.inDirectoryOf(file).forEach(store::learn));
        List<Optional<Long>> lastNames = subjects.stream()
                .map(subject -> store.lastAt(subject.nameOfLun()))
                .toList();
        List<String> lastDisks = lastNames.stream()
                .map(name -> describe(name.flatMap(store::claimTo)))
                .toList();
        findClaims(namesOfLuns.stream().noneMatch(store::knowsLun)
                && files.stream().noneMatch(file -> ClaimAttributes.mayKnowTarget(file, targetName)));
        Set<Integer> claimedBefore = Set.copyOf(names.keySet());
        for (int lun = 0; lun < subjects.size(); lun++) {
            DiskToName subject = subjects.get(lun);
            if (!claimedBefore.contains(lun)) {
                names.put(
                        lun,
                        store.claims.containsKey(subject.nameOfLun()) ? nameOfItsOwn(subject) : subject.nameOfLun());
            }
            warnOfOverruledNote(subject, claimOf(lun).name());
            store.put(claimOf(lun));
            store.noteLun(subject.nameOfLun(), claimOf(lun).name());
        }
        store.trim(this::mayBeForgotten);
        boolean saved = state.save(store);
        List<DiskIdentity> identities = new ArrayList<>();
        for (int lun = 0; lun < subjects.size(); lun++) {
            long name = settle(lun, claimedBefore.contains(lun), saved ? null : state.obstacle);
            boolean hasChanged = lastNames.get(lun).orElse(name) != name;
            if (hasChanged) {
                Log.warn("LUN " + lun + " had " + lastDisks.get(lun) + ", and now has "
                        + describe(Optional.of(claimOf(lun)))
                        + ", which is another disk; log its initiators out and in again");
            }
            // A store that cannot be saved would show the same change at every start.
            identities.add(
                    new DiskIdentity(name, store.noteLun(subjects.get(lun).nameOfLun(), name), hasChanged && saved));
        }
        return identities;
    }

    private static String describe(Optional<NaaClaim> claim) {
        return claim.map(NaaClaim::describe).orElse("a disk that is no longer recorded");
    }

    /** Forgetting a name that follows from a fingerprint frees it for no other disk. */
    private boolean mayBeForgotten(NaaClaim claim) {
        return followsFromFingerprint(claim) && !names.containsValue(claim.name());
    }

    private void warnOfOverruledNote(DiskToName subject, long name) {
        FileDisk file = subject.file();
        if (file == null) {
            return;
        }
        Stream.concat(ClaimAttributes.onImage(file).stream(), ClaimAttributes.inDirectoryOf(file).stream())
                .filter(note -> note.name() != name && note.owner().matches(subject.fingerprint()))
                .flatMap(note -> store.claimTo(note.name()).stream())
                .filter(holder -> !holder.owner().matches(subject.fingerprint()))
                .findFirst()
                .ifPresent(holder -> Log.warn(
                        "%s has the serial number %016x in place of %016x, which its note holds, because that is recorded for %s"
                                .formatted(file.path, name, holder.name(), holder.describe())));
    }

    /** Of a disk's claims, one made at its path comes first, since a clone matches its original's too. Then one of this target. */
    private void findClaims(boolean isFirstStart) {
        BiPredicate<DiskToName, NaaClaim> atPath =
                (subject, claim) -> claim.location().equals(subject.location());
        BiPredicate<DiskToName, NaaClaim> notCloned = (subject, claim) -> !subject.isCloneOf(claim);
        BiPredicate<DiskToName, NaaClaim> ofThisTarget = (_, claim) -> namesOfLuns.contains(claim.name());
        BiPredicate<DiskToName, NaaClaim> derived = (_, claim) -> followsFromFingerprint(claim);
        BiPredicate<DiskToName, NaaClaim> followsHere =
                derived.or((subject, _) -> !isFirstStart || !subject.isReadOnlyFile());
        findClaims(atPath.and(ofThisTarget.or(derived)));
        findClaims(ofThisTarget.and((subject, claim) -> subject.isReadOnlyFile() && claim.isFromNote()));
        findClaims(atPath.and(followsHere));
        findClaims(ofThisTarget.and(notCloned));
        findClaims(followsHere.and(notCloned));
    }

    private void findClaims(BiPredicate<DiskToName, NaaClaim> condition) {
        for (int lun = 0; lun < subjects.size(); lun++) {
            DiskToName subject = subjects.get(lun);
            names.computeIfAbsent(
                    lun,
                    _ -> store.claims.values().stream()
                            .filter(claim -> claim.owner().matches(subject.fingerprint())
                                    && !names.containsValue(claim.name())
                                    && condition.test(subject, claim))
                            .map(NaaClaim::name)
                            .findFirst()
                            .orElse(null));
        }
    }

    private NaaClaim claimOf(int lun) {
        DiskToName subject = subjects.get(lun);
        return new NaaClaim(requireNonNull(names.get(lun)), subject.fingerprint(), subject.location());
    }

    private long nameOfItsOwn(DiskToName subject) {
        String text = subject.fingerprint().essence();
        while (store.claims.containsKey(DiskToName.nameFrom(text))) {
            text += ' ' + subject.location();
        }
        return DiskToName.nameFrom(text);
    }

    private static boolean followsFromFingerprint(NaaClaim claim) {
        return claim.name() == DiskToName.nameFrom(claim.owner().essence());
    }

    /**
     * Writes a disk's claim attributes, and takes back a LUN's name whose claim could be stored nowhere. Returns the disk's name.
     *
     * @param obstacle why the store is not saved, or null
     */
    private long settle(int lun, boolean claimedBefore, @Nullable String obstacle) throws IOException {
        DiskToName subject = subjects.get(lun);
        FileDisk file = subject.file();
        NaaClaim claim = claimOf(lun);
        boolean needsClaim = !followsFromFingerprint(claim) && !subject.isAnonymous();
        boolean noted = (needsClaim || subject.isReadOnlyFile())
                && file != null
                && ClaimAttributes.putInDirectoryOf(file, claim, this::mayBeForgotten);
        if (needsClaim && file != null && !namesOfLuns.contains(claim.name())) {
            // Or the loss of the store would make the next start look like the first.
            ClaimAttributes.putTargetInDirectoryOf(file, targetName);
        }
        if (needsClaim && !claimedBefore && obstacle != null && !noted) {
            claim = new NaaClaim(nameOfItsOwn(subject), claim.owner(), claim.location());
            store.put(claim);
            Log.warn("LUN " + lun + " gets a new serial number; " + obstacle
                    + "; name a directory with --state or withStateDirectory");
        } else if (needsClaim && !claimedBefore && file != null && !noted) {
            Log.info("no note of the serial number of LUN " + lun + " can be stored beside " + file.path
                    + "; keep the state directory, or name a lasting one with --state or withStateDirectory");
        }
        if (file != null) {
            ClaimAttributes.putOnImage(file, claim);
            if (subject.fingerprint().isOnlyAPlace()) {
                Log.info("the serial number of " + file.path
                        + " follows its path and size, because the system gives it "
                        + (file.isRegularFile() ? "no birth time or lasting handle" : "no name of its own"));
            }
        }
        return claim.name();
    }
}
