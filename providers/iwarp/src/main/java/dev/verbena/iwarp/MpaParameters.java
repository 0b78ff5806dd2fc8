package dev.verbena.iwarp;

import dev.verbena.ConnectParameters;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The parameters that the MPA Request and Reply negotiate (RFC 6581, 9).
 *
 * @param readyToReceive the RTR message, or null in the client-server model
 */
record MpaParameters(
        boolean crc,
        int inboundReads,
        int outboundReads,
        @Nullable ReadyToReceive readyToReceive) {

    static MpaFrame request(IwarpSettings settings, boolean wantsCrc, ConnectParameters wanted) {
        Set<ReadyToReceive> types = settings.readyToReceive();
        // A Read as the RTR message counts against the Read depth.
        int outbound = Math.max(wanted.outboundReads(), types.contains(ReadyToReceive.READ) ? 1 : 0);
        MpaFrame.Enhanced enhanced = settings.revision() == 1
                ? null
                : new MpaFrame.Enhanced(wanted.inboundReads(), outbound, !types.isEmpty(), types);
        return new MpaFrame(false, false, wantsCrc, false, false, settings.revision(), enhanced, wanted.privateData());
    }

    static MpaParameters asResponder(
            IwarpSettings settings, boolean wantsCrc, ConnectParameters wanted, MpaFrame request) {
        boolean crc = wantsCrc || request.crc();
        MpaFrame.Enhanced offer = request.enhanced();
        if (offer == null) {
            return new MpaParameters(crc, wanted.inboundReads(), wanted.outboundReads(), null);
        }
        ReadyToReceive type = null;
        if (offer.peerToPeer()) {
            Set<ReadyToReceive> supported = settings.readyToReceive().isEmpty()
                    ? EnumSet.allOf(ReadyToReceive.class)
                    : settings.readyToReceive();
            // With no RTR type in common, the Reply still names one, and the initiator gives up.
            type = firstInCommon(supported, offer.readyToReceive()).orElse(Collections.min(supported));
        }
        int inbound = type == ReadyToReceive.READ ? Math.max(1, wanted.inboundReads()) : wanted.inboundReads();
        return new MpaParameters(crc, inbound, Math.min(wanted.outboundReads(), offer.ird()), type);
    }

    static MpaParameters asInitiator(IwarpSettings settings, boolean wantsCrc, ConnectParameters wanted, MpaFrame reply)
            throws ProtocolViolation {
        boolean crc = wantsCrc || reply.crc();
        MpaFrame.Enhanced answer = reply.enhanced();
        if (answer == null) {
            return new MpaParameters(crc, wanted.inboundReads(), wanted.outboundReads(), null);
        }
        int inbound = answer.ord() == MpaFrame.Enhanced.UNSPECIFIED
                ? wanted.inboundReads()
                : Math.max(wanted.inboundReads(), answer.ord());
        if (inbound > IwarpDevice.MAX_READ_DEPTH) {
            throw new ProtocolViolation(
                    TerminateCode.INSUFFICIENT_IRD,
                    "the peer wants " + inbound + " Reads served at once, and this device serves "
                            + IwarpDevice.MAX_READ_DEPTH);
        }
        ReadyToReceive type = null;
        if (answer.peerToPeer()) {
            type = firstInCommon(settings.readyToReceive(), answer.readyToReceive())
                    .orElseThrow(() -> new ProtocolViolation(
                            TerminateCode.NO_MATCHING_RTR,
                            "the peer takes " + answer.readyToReceive() + " as ready-to-receive message, and this side"
                                    + " sends " + settings.readyToReceive() + "; see the setting iwarp.rtr"));
        }
        return new MpaParameters(crc, inbound, Math.min(wanted.outboundReads(), answer.ird()), type);
    }

    private static Optional<ReadyToReceive> firstInCommon(Set<ReadyToReceive> ours, Set<ReadyToReceive> theirs) {
        return ours.stream().filter(theirs::contains).min(Comparator.naturalOrder());
    }

    /** Returns the MPA Reply that carries these parameters, or that rejects the connection. */
    MpaFrame replyTo(MpaFrame request, boolean rejected, byte[] privateData) {
        MpaFrame.Enhanced offer = request.enhanced();
        int unspecified = MpaFrame.Enhanced.UNSPECIFIED;
        MpaFrame.Enhanced answer = offer == null
                ? null
                : new MpaFrame.Enhanced(
                        offer.ord() == unspecified ? unspecified : inboundReads,
                        offer.ird() == unspecified ? unspecified : outboundReads,
                        offer.peerToPeer(),
                        readyToReceive == null ? Set.of() : Set.of(readyToReceive));
        return new MpaFrame(true, false, crc, rejected, false, request.revision(), answer, privateData);
    }
}
