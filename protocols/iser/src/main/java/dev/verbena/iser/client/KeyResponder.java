package dev.verbena.iser.client;

import dev.verbena.iser.wire.TextParameters;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The initiator's answers to the keys that a target brings up by itself (RFC 7143, 6.2 and 13). */
final class KeyResponder {
    private static final int MOST_LENGTH = (1 << 24) - 1;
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
            if (ours.find(key).isEmpty()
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
            case "TaskReporting" -> List.of(offer.split(",", -1)).contains("RFC3720") ? "RFC3720" : "Reject";
            case "iSCSIProtocolLevel" ->
                String.valueOf(Math.min(1, TextParameters.number(offer, 0, 31).orElse(1)));
            // The initiator offers each of these wherever it matters.
            case "MaxConnections",
                    "InitialR2T",
                    "ImmediateData",
                    "MaxBurstLength",
                    "FirstBurstLength",
                    "MaxOutstandingR2T",
                    "DataPDUInOrder",
                    "DataSequenceInOrder",
                    "TargetRecvDataSegmentLength",
                    "InitiatorRecvDataSegmentLength" -> "Irrelevant";
            // And these at each login, after which they cannot change.
            case "HeaderDigest", "DataDigest", "ErrorRecoveryLevel", "DefaultTime2Wait", "DefaultTime2Retain" ->
                "Reject";
            default -> "NotUnderstood";
        };
    }

    /** Returns a length in bytes, or the usual one if the key is missing or its answer is no length. */
    static int length(TextParameters keys, String key, int usual) {
        return TextParameters.number(keys.find(key).orElse(""), 512, MOST_LENGTH)
                .orElse(usual);
    }
}
