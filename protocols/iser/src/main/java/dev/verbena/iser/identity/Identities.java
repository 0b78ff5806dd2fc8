package dev.verbena.iser.identity;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.Log;
import dev.verbena.iser.Disk;
import dev.verbena.iser.scsi.FileDisk;
import dev.verbena.iser.scsi.Identity;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiPredicate;
import org.jspecify.annotations.Nullable;

/**
 * Gives each disk of a target its NAA name, at the target's start.
 *
 * <ol>
 *   <li>A disk that has a {@link Claim} keeps its name, whatever its LUN, path or target.
 *   <li>Any other gets the name that follows from the target's name and its LUN, which is what hosts know from releases that
 *       kept no claims. That name must be unclaimed, and the new claim must be stored before a host can learn it.
 *   <li>Failing that, it gets a name that follows from its {@link Fingerprint}. No other disk can get that one, even if all
 *       claims are lost.
 * </ol>
 *
 * <p>Claims are kept in the {@link Ledger}, and in {@link Notes} beside the data. Where the two differ, the ledger holds.
 */
public final class Identities {
    private final List<Subject> subjects;
    private final Ledger ledger;

    /** By LUN. */
    private final Map<Integer, Long> names = new HashMap<>();

    private Identities(List<Subject> subjects, Ledger ledger) {
        this.subjects = subjects;
        this.ledger = ledger;
    }

    /**
     * Returns the identities by LUN. Synchronized, since a file lock keeps out only other processes.
     *
     * @param stateDirectory null for the usual one
     */
    public static synchronized List<Identity> assign(String targetName, List<Disk> disks, @Nullable Path stateDirectory)
            throws IOException {
        List<Subject> subjects = new ArrayList<>();
        for (Disk disk : disks) {
            subjects.add(Subject.of(disk, targetName, subjects.size()));
        }
        try (StateDirectory state =
                stateDirectory == null ? StateDirectory.usual() : StateDirectory.named(stateDirectory)) {
            return new Identities(subjects, state.load()).assign(state);
        }
    }

    private List<Identity> assign(StateDirectory state) throws IOException {
        List<FileDisk> files =
                subjects.stream().map(Subject::file).filter(Objects::nonNull).toList();
        files.forEach(file -> Notes.onImage(file).forEach(ledger::learn));
        files.forEach(file -> Notes.inDirectoryOf(file).forEach(ledger::learn));
        findClaims((subject, claim) -> claim.location().equals(subject.location()));
        findClaims((subject, claim) -> !subject.isCloneOf(claim));
        Set<Integer> claimedBefore = Set.copyOf(names.keySet());
        for (int lun = 0; lun < subjects.size(); lun++) {
            Subject subject = subjects.get(lun);
            if (!claimedBefore.contains(lun)) {
                names.put(lun, ledger.isClaimed(subject.nameOfLun()) ? nameOfItsOwn(subject) : subject.nameOfLun());
            }
            ledger.put(claimOf(lun));
            ledger.noteLun(subject.nameOfLun(), claimOf(lun).name());
        }
        // Forgetting a name that follows from a fingerprint frees it for no other disk.
        ledger.trim(claim -> followsFromFingerprint(claim) && !names.containsValue(claim.name()));
        boolean saved = state.save(ledger);
        List<Identity> identities = new ArrayList<>();
        for (int lun = 0; lun < subjects.size(); lun++) {
            identities.add(settle(lun, claimedBefore.contains(lun), saved ? null : state.obstacle()));
        }
        return identities;
    }

    private void findClaims(BiPredicate<Subject, Claim> condition) {
        for (int lun = 0; lun < subjects.size(); lun++) {
            Subject subject = subjects.get(lun);
            names.computeIfAbsent(
                    lun,
                    _ -> ledger.claims().stream()
                            .filter(claim -> claim.owner().matches(subject.fingerprint())
                                    && !names.containsValue(claim.name())
                                    && condition.test(subject, claim))
                            .map(Claim::name)
                            .findFirst()
                            .orElse(null));
        }
    }

    private Claim claimOf(int lun) {
        Subject subject = subjects.get(lun);
        return new Claim(requireNonNull(names.get(lun)), subject.fingerprint(), subject.location());
    }

    private long nameOfItsOwn(Subject subject) {
        String text = subject.fingerprint().essence();
        while (ledger.isClaimed(Subject.nameFrom(text))) {
            text += ' ' + subject.location();
        }
        return Subject.nameFrom(text);
    }

    private static boolean followsFromFingerprint(Claim claim) {
        return claim.name() == Subject.nameFrom(claim.owner().essence());
    }

    /**
     * Writes a disk's notes, and takes back a LUN's name whose claim could be stored nowhere.
     *
     * @param obstacle why the ledger is not saved, or null
     */
    private Identity settle(int lun, boolean claimedBefore, @Nullable String obstacle) throws IOException {
        Subject subject = subjects.get(lun);
        FileDisk file = subject.file();
        Claim claim = claimOf(lun);
        boolean needsClaim = !followsFromFingerprint(claim) && !subject.isAnonymous();
        boolean noted = needsClaim && file != null && Notes.putInDirectoryOf(file, claim);
        if (needsClaim && !claimedBefore && obstacle != null && !noted) {
            claim = new Claim(nameOfItsOwn(subject), claim.owner(), claim.location());
            ledger.put(claim);
            Log.warn("LUN " + lun + " gets a new serial number; " + obstacle
                    + "; name a directory with --state or withStateDirectory");
        }
        if (file != null) {
            Notes.putOnImage(file, claim);
            if (subject.fingerprint().isOnlyAPlace()) {
                Log.info("the serial number of " + file.path()
                        + " follows its path and size, because the system gives it "
                        + (file.isRegularFile() ? "no birth time or lasting handle" : "no name of its own"));
            }
        }
        return new Identity(claim.name(), ledger.noteLun(subject.nameOfLun(), claim.name()));
    }
}
