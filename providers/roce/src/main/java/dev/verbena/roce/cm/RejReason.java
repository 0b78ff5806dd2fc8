package dev.verbena.roce.cm;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.soft.net.UdpAddress;
import java.time.Duration;

/** The reason codes of a REJ that this device sends or understands, and the failures that the application sees for them. */
final class RejReason {
    static final int NO_RESOURCES = 3;
    static final int TIMEOUT = 4;
    static final int INVALID_COMM_ID = 6;
    static final int INVALID_SERVICE_ID = 8;
    static final int INVALID_TRANSPORT_TYPE = 9;
    static final int STALE_CONNECTION = 10;
    static final int INVALID_GID = 12;
    static final int INVALID_MTU = 26;
    static final int CONSUMER_REJECT = 28;

    private RejReason() {}

    /** Returns a REJ in reply to a REQ or REP. */
    static Mad newRej(Mad message, int reason) {
        return message.reply(Mad.Type.REJ)
                .set(
                        CmField.MESSAGE_MRAED_OR_REJECTED,
                        message.type == Mad.Type.REQ ? CmField.MESSAGE_REQ : CmField.MESSAGE_REP)
                .set(CmField.REJ_REASON, reason);
    }

    static Failure toFailure(Mad rej) {
        int reason = rej.get(CmField.REJ_REASON);
        return switch (reason) {
            case CONSUMER_REJECT -> Failure.rejected(rej.privateData());
            case INVALID_SERVICE_ID -> refused();
            case TIMEOUT, INVALID_COMM_ID -> new Failure(Reason.CONNECTION_LOST, "the peer gave up connecting");
            case STALE_CONNECTION -> rejected("it still had a connection with this queue pair; try again");
            case INVALID_GID ->
                rejected("the addresses in the request are not those that it saw; RoCE does not pass NAT");
            case INVALID_MTU -> rejected("its link carries no packets of this size; lower the setting roce.mtu");
            case NO_RESOURCES -> rejected("it is out of resources; try again later");
            default -> rejected("reason " + reason + " of the InfiniBand connection manager");
        };
    }

    static Failure refused() {
        return new Failure(
                Reason.REFUSED,
                "nothing listens there by RoCE; check the port, and that the server runs with the same provider");
    }

    private static Failure rejected(String why) {
        return new Failure(Reason.REJECTED, "the peer rejected the connection: " + why);
    }

    /** Returns the failure for a REQ or SIDR_REQ that got no answer at all, not even an MRA. */
    static Failure unanswered(PortDevice device, UdpAddress peer, Duration limit) {
        String cause = device.adapterConflict.explainFor(peer);
        return cause == null
                ? timedOut(peer, limit)
                : new Failure(
                        Reason.UNREACHABLE,
                        "no answer within " + limit.toMillis() + " ms, and none can arrive: " + cause);
    }

    static Failure timedOut(UdpAddress peer, Duration limit) {
        return new Failure(
                Reason.UNREACHABLE,
                "no answer within " + limit.toMillis() + " ms; check that a RoCE device is at UDP " + peer
                        + ", and that no firewall or NAT is in the way");
    }
}
