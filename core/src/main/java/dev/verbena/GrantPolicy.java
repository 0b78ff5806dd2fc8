package dev.verbena;

import dev.verbena.internal.Log;

/**
 * Keeps a grant for one peer from admitting the other peers of a protection domain. Guarded by the device's lifecycle lock.
 *
 * <p>Where the device cannot tie a key to a queue pair, the grant is made only if its queue pair is alone in the domain. The grant
 * then reserves the domain: no other queue pair joins it until the grant closes.
 */
final class GrantPolicy {
    int queuePairs;
    boolean isDefault;

    /** The regions whose grants the device cannot always tie to a queue pair. */
    int unrestrictableRegions;

    /** Whether a connection that did not ask for a domain of its own has been given one. */
    boolean hasLeftConnectionOut;

    private final Device device;
    private int reservations;
    private int domainWideGrants;
    private boolean hasWarned;

    GrantPolicy(Device device) {
        this.device = device;
    }

    /** Returns whether a new queue pair should stay out of this domain. */
    boolean leavesOut(Isolation isolation) {
        boolean mayNeedOwn = unrestrictableRegions > 0
                || !device.capabilities().supports(Feature.EXCLUSIVE_GRANTS)
                || !device.capabilities().supports(Feature.PROTECTED_READ_SINKS);
        return switch (isolation) {
            case NEVER -> false;
            case IF_RESERVED -> domainWideGrants == 0 && reservations > 0;
            case IF_NEEDED -> domainWideGrants == 0 && (reservations > 0 || mayNeedOwn);
            case ALWAYS -> true;
        };
    }

    void requireRoomForQueuePair() {
        if (reservations > 0) {
            throw refusal(
                    "another queue pair cannot join this protection domain, since its peer could use a grant that is"
                            + " for one peer alone; close that grant first, or use another domain");
        }
    }

    void requireAlone(Region region) {
        // Later connections join the default domain for the sake of such a grant, so it is never one peer's for long.
        if (isDefault && domainWideGrants > 0) {
            throw refusal("a grant on this " + region
                    + " would admit every peer of the default domain, where a grant of Region.share"
                    + " keeps the connections; use Connection.share in place of that too");
        }
        if (queuePairs > 1) {
            throw refusal("a grant on this " + region + " would admit the other peers of its protection domain"
                    + (device.capabilities().supports(Feature.EXCLUSIVE_GRANTS)
                            ? ", since the range is read-only or above 2 GiB"
                            : "")
                    + "; give the peer a domain of its own, as ConnectionOptions.withOwnDomain does");
        }
    }

    private UnsupportedFeatureException refusal(String why) {
        return new UnsupportedFeatureException(Feature.EXCLUSIVE_GRANTS, "on " + device + ", " + why);
    }

    /** {@code change} is 1 when a grant opens, and -1 when it closes. */
    void countGrant(Scope scope, int change) {
        if (scope == Scope.RESERVED_DOMAIN) {
            reservations += change;
        } else if (scope == Scope.DOMAIN) {
            domainWideGrants += change;
            if (change > 0) {
                warnOfUnreachableGrant();
            }
        }
    }

    /** The peer would get an access violation, and nothing would say why. */
    private void warnOfUnreachableGrant() {
        if (hasLeftConnectionOut && !hasWarned) {
            hasWarned = true;
            Log.warn(
                    "on " + device + ", a grant of Region.share does not admit the peers of earlier connections,"
                            + " since each has a protection domain of its own; use Connection.share, or ConnectionOptions.withDomain");
        }
    }

    /** Whom a grant admits. */
    enum Scope {
        /** Every peer of the domain. */
        DOMAIN,

        /** One queue pair's peer, as far as the device enforces that. */
        QUEUE_PAIR,

        /** One queue pair's peer, because the domain has no other. */
        RESERVED_DOMAIN
    }
}
