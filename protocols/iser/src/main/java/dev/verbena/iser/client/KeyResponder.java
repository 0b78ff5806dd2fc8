package dev.verbena.iser.client;

import dev.verbena.iser.wire.TextParameters;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The initiator's answers to the keys that a target brings up by itself (RFC 7143, 6.2 and 13). */
final class KeyResponder {

    private static final Set<String> NO_OFFERS = Set.of("NotUnderstood", "Irrelevant", "Reject");
    private static final Set<String> NEED_NO_ANSWER = Set.of(
            "TargetName",
            "TargetAlias",
            "TargetAddress",
            "TargetPortalGroupTag",
            "MaxRecvDataSegmentLength",
            "MaxOutstandingUnexpectedPDUs",
            "MaxAHSLength",
            "X#NodeArchitecture");

    private KeyResponder() {}

    /** Answers those of the target's keys that are no answers to {@code ours}. */
    static TextParameters answer(TextParameters theirs, TextParameters ours) {
        TextParameters answers = new TextParameters();
        for (Map.Entry<String, String> pair : theirs.pairs()) {
            String key = pair.getKey();
            if (!ours.has(key)
                    && !NEED_NO_ANSWER.contains(key)
                    && !key.startsWith("CHAP_")
                    && !NO_OFFERS.contains(pair.getValue())) {
                answers.add(key, answer(key, pair.getValue()));
            }
        }
        return answers;
    }

    private static String answer(String key, String offer) {
        return switch (key) {
            case "IFMarker", "OFMarker", "RDMAExtensions" -> "No";
            case "IFMarkInt", "OFMarkInt" -> "Reject";
            case "TaskReporting" -> TextParameters.choose(offer, List.of("RFC3720"));
            case "iSCSIProtocolLevel" ->
                String.valueOf(Math.min(1, TextParameters.number(offer, 0, 31).orElse(1)));
            // The initiator offers these, and the keys of a session, wherever they matter.
            case "TargetRecvDataSegmentLength", "InitiatorRecvDataSegmentLength" -> "Irrelevant";
            // And these at each login, after which they cannot change.
            case "HeaderDigest", "DataDigest", "ErrorRecoveryLevel", "DefaultTime2Wait", "DefaultTime2Retain" ->
                "Reject";
            default -> InitiatorLogin.SESSION_OFFERS.has(key) ? "Irrelevant" : "NotUnderstood";
        };
    }
}
