package dev.verbena.ipoib.link;

import java.util.Locale;

/** What a link counts. */
enum LinkCounter {
    PACKETS_SENT,
    PACKETS_SENT_CONNECTED,
    PACKETS_RECEIVED,
    BYTES_SENT,
    BYTES_RECEIVED,
    PACKETS_FRAGMENTED,
    DROPPED_MALFORMED,
    DROPPED_NOT_ADMITTED,
    DROPPED_OVERLOAD,
    DROPPED_TOO_BIG,
    DROPPED_UNRESOLVED,
    DROPPED_UNSENT,
    DROPPED_BY_HOST,
    ADDRESS_CONFLICTS,
    CONNECTIONS_MADE,
    CONNECTIONS_ACCEPTED,
    CONNECTIONS_FAILED,
    CONNECTIONS_OPEN,
    REQUESTS_CROSSED,
    GROUPS_REFUSED,
    NEIGHBOURS_KNOWN;

    /** Its name in docs/ipoib.md. */
    final String key = name().toLowerCase(Locale.ROOT).replace("dropped_", "dropped.");
}
