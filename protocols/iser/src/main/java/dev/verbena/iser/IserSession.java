package dev.verbena.iser;

import java.net.InetSocketAddress;
import java.time.Duration;

/**
 * A session of an {@link IserServer} at one moment.
 *
 * @param initiator its name, in lower case
 * @param isid the 48 bits that tell the sessions of one initiator apart
 * @param transport {@code rdma} or {@code tcp}
 * @param discovery whether it only lists targets
 * @param commands how many of its commands await their response
 * @param idle how long ago its last PDU came
 */
public record IserSession(
        String initiator,
        long isid,
        InetSocketAddress address,
        String transport,
        boolean discovery,
        int commands,
        Duration idle) {}
