package dev.verbena.roce;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.net.UdpAddress;
import java.time.Duration;

/** The reasons of a REJ that this device gives or knows. */
final class Rejection {
    static final int NO_RESOURCES = 3;
    static final int TIMEOUT = 4;
    static final int UNKNOWN_COMMUNICATION = 6;
    static final int NO_LISTENER = 8;
    static final int WRONG_TRANSPORT = 9;
    static final int STALE = 10;
    static final int WRONG_GID = 12;
    static final int WRONG_MTU = 26;
    static final int BY_APPLICATION = 28;

    private Rejection() {}

    /** Returns a REJ in reply to a REQ or REP. */
    static Mad of(Mad message, int reason) {
        return message.reply(Mad.Type.REJ)
                .set(Field.SUBJECT, message.type == Mad.Type.REQ ? Field.ABOUT_REQ : Field.ABOUT_REP)
                .set(Field.REJ_REASON, reason);
    }

    static Failure explain(Mad rejection) {
        int reason = rejection.get(Field.REJ_REASON);
        return switch (reason) {
            case BY_APPLICATION -> Failure.rejected(rejection.privateData());
            case NO_LISTENER -> refused();
            case TIMEOUT, UNKNOWN_COMMUNICATION -> new Failure(Reason.CONNECTION_LOST, "the peer gave up connecting");
            case STALE -> rejected("it still had a connection with this queue pair; try again");
            case WRONG_GID ->
                rejected("the addresses in the request are not those that it saw; RoCE does not pass NAT");
            case WRONG_MTU -> rejected("its link carries no packets of this size; lower the setting roce.mtu");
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

    /** For a request to which nothing at all has come back. */
    static Failure unanswered(RoceDevice device, UdpAddress peer, Duration limit) {
        String cause = device.adapterConflict.explainFor(peer);
        return cause == null
                ? silence(peer, limit)
                : new Failure(
                        Reason.UNREACHABLE,
                        "no answer within " + limit.toMillis() + " ms, and none can arrive: " + cause);
    }

    static Failure silence(UdpAddress peer, Duration limit) {
        return new Failure(
                Reason.UNREACHABLE,
                "no answer within " + limit.toMillis() + " ms; check that a RoCE device is at UDP " + peer
                        + ", and that no firewall or NAT is in the way");
    }
}
