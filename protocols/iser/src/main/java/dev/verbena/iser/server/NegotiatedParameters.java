package dev.verbena.iser.server;

import static dev.verbena.iser.wire.TextParameters.LEAST_LENGTH;
import static dev.verbena.iser.wire.TextParameters.MOST_LENGTH;
import static dev.verbena.iser.wire.TextParameters.choose;

import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.wire.Digests;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TcpTransport;
import dev.verbena.iser.wire.TextParameters;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The operational parameters that a session has negotiated (RFC 7143, 13; RFC 7145, 6). The target only answers, since Linux fails
 * on a key that it did not offer.
 */
final class NegotiatedParameters {
    /** The unsolicited data of one command, which a short buffer holds. */
    static final int MAX_FIRST_BURST = SessionBuffers.SHORT;

    private static final String REJECT = "Reject";

    /** Under iSER each PDU of it needs a receive. */
    private static final int UNSOLICITED_PDUS = 2;

    boolean initialR2T = true;
    boolean immediateData = true;
    boolean rdmaExtensions;
    Digests digests = Digests.NONE;

    /** As Linux has it, unless the initiator declares otherwise. */
    boolean writeBufferSkipsUnsolicited = true;

    int firstBurstLength = MAX_FIRST_BURST;
    int maxBurstLength = 256 * 1024;
    int initiatorRecvDataSegmentLength = PduTransport.SHORT_DATA;

    private final boolean rdma;
    private int targetRecvDataSegmentLength = PduTransport.SHORT_DATA;
    private boolean hasDeclared;

    NegotiatedParameters(boolean rdma) {
        this.rdma = rdma;
    }

    void answer(TextParameters offers, boolean operational, TextParameters answers) {
        // Each of these bounds the next, wherever it stands.
        List<String> last = List.of("FirstBurstLength", "InitialR2T");
        offers.pairs().stream()
                .sorted(Comparator.comparingInt(offer -> last.indexOf(offer.getKey())))
                .forEachOrdered(offer -> answer(offer.getKey(), offer.getValue(), answers));
        firstBurstLength = Math.min(firstBurstLength, maxBurstLength);
        if (operational && !rdma && !hasDeclared) {
            hasDeclared = true;
            answers.add("MaxRecvDataSegmentLength", TcpTransport.LONG_DATA);
        }
    }

    void answer(String key, String offer, TextParameters answers) {
        Optional.ofNullable(answer(key, offer)).ifPresent(answer -> answers.add(key, answer));
    }

    /** Returns null for a declaration. */
    @Nullable
    String answer(String key, String offer) {
        return switch (key) {
            case "HeaderDigest" -> chooseDigest(offer, crc -> digests = new Digests(crc, digests.data()));
            case "DataDigest" -> chooseDigest(offer, crc -> digests = new Digests(digests.header(), crc));
            case "TaskReporting" -> choose(offer, List.of("RFC3720"));
            case "MaxConnections", "MaxOutstandingR2T" -> least(offer, 1, 65_535, 1, _ -> {});
            case "ErrorRecoveryLevel" -> least(offer, 0, 2, 0, _ -> {});
            case "iSCSIProtocolLevel" -> least(offer, 0, 31, 1, _ -> {});
            case "DefaultTime2Wait" -> least(offer, 0, 3600, 3600, _ -> {});
            case "DefaultTime2Retain" -> least(offer, 0, 3600, 0, _ -> {});
            case "DataPDUInOrder", "DataSequenceInOrder" -> settle(offer, _ -> true);
            case "IFMarker", "OFMarker" -> settle(offer, _ -> false);
            case "IFMarkInt", "OFMarkInt" -> REJECT;
            case "ImmediateData" -> settle(offer, yes -> immediateData = yes);
            case "InitialR2T" -> settle(offer, yes -> initialR2T = yes || firstBurstLength > maxUnsolicited());
            case "RDMAExtensions" -> settle(offer, yes -> rdmaExtensions = yes && rdma);
            case "MaxBurstLength" -> length(offer, LogicalUnits.MAX_TRANSFER, bytes -> maxBurstLength = bytes);
            case "FirstBurstLength" ->
                length(offer, Math.min(maxBurstLength, maxUnsolicited()), bytes -> firstBurstLength = bytes);
            case "TargetRecvDataSegmentLength" -> iserLength(offer, bytes -> targetRecvDataSegmentLength = bytes);
            case "InitiatorRecvDataSegmentLength" -> iserLength(offer, bytes -> initiatorRecvDataSegmentLength = bytes);
            case "MaxRecvDataSegmentLength" ->
                declared(length(offer, MOST_LENGTH, rdma ? _ -> {} : bytes -> initiatorRecvDataSegmentLength = bytes));
            case "TaggedBufferForSolicitedDataOnly" ->
                declared(settle(offer, yes -> writeBufferSkipsUnsolicited = yes));
            case "iSERHelloRequired", "MaxOutstandingUnexpectedPDUs", "MaxAHSLength" -> null;
            case "SendTargets", "TargetAlias", "TargetAddress", "TargetPortalGroupTag" -> REJECT;
            default -> "NotUnderstood";
        };
    }

    private String iserLength(String offer, IntConsumer result) {
        return rdma ? length(offer, PduTransport.SHORT_DATA, result) : "Irrelevant";
    }

    private static @Nullable String declared(String answer) {
        return answer.equals(REJECT) ? REJECT : null;
    }

    private int maxUnsolicited() {
        return rdma ? UNSOLICITED_PDUS * targetRecvDataSegmentLength : MAX_FIRST_BURST;
    }

    private String chooseDigest(String offer, Consumer<Boolean> result) {
        String chosen = choose(offer, rdma ? List.of("None") : List.of("None", Digests.CRC32C));
        result.accept(chosen.equals(Digests.CRC32C));
        return chosen;
    }

    private static String length(String offer, int own, IntConsumer result) {
        return least(offer, LEAST_LENGTH, MOST_LENGTH, own, result);
    }

    private static String least(String offer, int lowest, int highest, int own, IntConsumer result) {
        OptionalInt offered = TextParameters.number(offer, lowest, highest);
        offered.ifPresent(number -> result.accept(Math.min(number, own)));
        return offered.isEmpty() ? REJECT : Integer.toString(Math.min(offered.getAsInt(), own));
    }

    private static String settle(String offer, Predicate<Boolean> result) {
        return !offer.equals("Yes") && !offer.equals("No") ? REJECT : result.test(offer.equals("Yes")) ? "Yes" : "No";
    }
}
