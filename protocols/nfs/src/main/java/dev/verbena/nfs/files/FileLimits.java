package dev.verbena.nfs.files;

import dev.verbena.common.SystemCall;

/**
 * How many files an export keeps open between calls. The rest of the process's descriptors are left for connections and
 * for the calls that run.
 *
 * @param opened those that NFSv4 clients have open, at one descriptor each
 * @param uncommitted those with unstable writes, at two each. As many that were just read stay open too, at one each
 */
public record FileLimits(int opened, int uncommitted) {
    private static final int MAX_UNCOMMITTED = 1024;
    private static final int RLIMIT_NOFILE = 7;

    /** Linux's own default for the hard limit, to which the JVM raises the soft one. */
    private static final int USUAL_DESCRIPTORS = 4096;

    public static FileLimits ofThisProcess() {
        long[] softAndHard = new long[2];
        boolean known =
                SystemCall.obstacle() == null && SystemCall.PRLIMIT64.callWith(0, RLIMIT_NOFILE, 0, softAndHard) >= 0;
        int descriptors = known ? Math.clamp(softAndHard[0], 0, Integer.MAX_VALUE) : USUAL_DESCRIPTORS;
        return new FileLimits(descriptors / 2, Math.clamp(descriptors / 16, 1, MAX_UNCOMMITTED));
    }
}
