package dev.verbena.iser.server;

import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Data in Data-In PDUs, and in the Data-Out PDUs that an R2T asks for (RFC 7143, 11.7 and 11.8). */
record TcpDatamover(PduTransport transport, AtomicInteger transferTags) implements Datamover {
    TcpDatamover(PduTransport transport) {
        this(transport, new AtomicInteger());
    }

    @Override
    public boolean canServe(ScsiTask task) {
        return true;
    }

    @Override
    public void respond(TargetSession session, ScsiTask task, int length, Pdu response, Runnable whenSent) {
        NegotiatedParameters parameters = session.parameters;
        List<Pdu> pdus = new ArrayList<>(2);
        for (int offset = 0, count; offset < length; offset += count) {
            int leftInBurst = Math.min(length - offset, parameters.maxBurstLength - offset % parameters.maxBurstLength);
            count = Math.min(leftInBurst, parameters.initiatorRecvDataSegmentLength);
            pdus.add(session.numbers
                    .stampWindow(Pdu.of(Pdu.DATA_IN, count == leftInBurst ? Pdu.FINAL : 0, task.itt))
                    .set(Pdu.Field.TRANSFER_TAG, Pdu.NO_TAG)
                    .set(Pdu.Field.DATA_NUMBER, pdus.size())
                    .set(Pdu.Field.OFFSET, offset)
                    .carrying(task.memory(offset, count)));
        }
        pdus.add(response.set(Pdu.Field.DATA_NUMBER, pdus.size() + task.solicitations));
        transport.send(pdus, whenSent);
    }

    @Override
    public void solicit(TargetSession session, ScsiTask task, Runnable whenFetched) {
        int length = Math.min(task.wanted - task.received, session.parameters.maxBurstLength);
        int tag = transferTags.getAndIncrement() & Integer.MAX_VALUE;
        transport.send(session.numbers
                .stamp(Pdu.of(Pdu.READY_TO_TRANSFER, Pdu.FINAL, task.itt), false)
                .setLun(task.command.lun())
                .set(Pdu.Field.TRANSFER_TAG, tag)
                .set(Pdu.Field.DATA_NUMBER, task.solicitations++)
                .set(Pdu.Field.OFFSET, task.received)
                .set(Pdu.Field.DESIRED_LENGTH, length));
        task.expectBurst(tag, task.received + length);
    }
}
