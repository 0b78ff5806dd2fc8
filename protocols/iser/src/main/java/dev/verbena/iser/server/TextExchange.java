package dev.verbena.iser.server;

import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.TargetAddress;
import dev.verbena.iser.wire.TextParameters;
import java.io.ByteArrayOutputStream;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Map;

/** The text requests of one session, of which there is one at a time (RFC 7143, 11.10 and appendix C). */
final class TextExchange {
    private static final int GOES_ON = 1;

    private final Target target;
    private final ConnectionOrigin origin;
    private final NegotiatedParameters parameters;
    private final boolean discovery;
    private final ByteArrayOutputStream collected = new ByteArrayOutputStream();
    private ByteBuffer unsent = ByteBuffer.allocate(0);

    TextExchange(Target target, ConnectionOrigin origin, NegotiatedParameters parameters, boolean discovery) {
        this.discovery = discovery;
        this.target = target;
        this.origin = origin;
        this.parameters = parameters;
    }

    Pdu answer(Pdu request) throws ProtocolException {
        if (request.get(Pdu.Field.TRANSFER_TAG) == Pdu.NO_TAG) {
            collected.reset();
            unsent = ByteBuffer.allocate(0);
        }
        if (!TextParameters.collect(request, collected) && !unsent.hasRemaining()) {
            unsent = ByteBuffer.wrap(
                    answer(TextParameters.parse(collected.toByteArray())).toBytes());
            collected.reset();
        }
        byte[] part = new byte[Math.min(unsent.remaining(), parameters.initiatorRecvDataSegmentLength)];
        unsent.get(part);
        boolean ends = request.has(Pdu.FINAL) && !request.has(Pdu.CONTINUES) && !unsent.hasRemaining();
        return Pdu.of(Pdu.TEXT_RESPONSE, ends ? Pdu.FINAL : unsent.hasRemaining() ? Pdu.CONTINUES : 0, request.tag())
                .setLun(request.lun())
                .set(Pdu.Field.TRANSFER_TAG, ends ? Pdu.NO_TAG : GOES_ON)
                .carrying(part);
    }

    private TextParameters answer(TextParameters offers) {
        TextParameters answers = new TextParameters();
        offers.find("SendTargets")
                .filter(which ->
                        which.isEmpty() || (discovery && which.equals("All")) || which.equalsIgnoreCase(target.name))
                .ifPresent(_ -> answers.add("TargetName", target.name)
                        .add("TargetAddress", TargetAddress.format(origin.local(), Target.PORTAL_GROUP_TAG)));
        for (Map.Entry<String, String> offer : offers.pairs()) {
            switch (offer.getKey()) {
                case "InitiatorAlias" -> {}
                case "SendTargets" -> {
                    if (!discovery && offer.getValue().equals("All")) {
                        answers.add(offer.getKey(), "Reject");
                    }
                }
                case "MaxRecvDataSegmentLength" -> parameters.answer(offer.getKey(), offer.getValue(), answers);
                // The keys of a login are settled.
                default ->
                    answers.add(
                            offer.getKey(),
                            "NotUnderstood".equals(new NegotiatedParameters(false).answer(offer.getKey(), ""))
                                    ? "NotUnderstood"
                                    : "Reject");
            }
        }
        return answers;
    }
}
