package dev.verbena.iser.server;

import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import java.util.ArrayList;
import java.util.List;

/** Data in Data-In PDUs, and in the Data-Out PDUs that an R2T asks for (RFC 7143, 11.7 and 11.8). */
final class TcpMover implements Mover {
    private final Link link;
    private int transferTags;

    TcpMover(Link link) {
        this.link = link;
    }

    @Override
    public Link link() {
        return link;
    }

    @Override
    public boolean canServe(Task task) {
        return true;
    }

    @Override
    public void respond(Task task, int length, Pdu response, Terms terms, Numbers numbers, Runnable whenSent) {
        List<Pdu> pdus = new ArrayList<>(2);
        for (int offset = 0, count; offset < length; offset += count) {
            int leftInBurst = Math.min(length - offset, terms.maxBurst - offset % terms.maxBurst);
            count = Math.min(leftInBurst, terms.initiatorReceives);
            pdus.add(numbers.stampWindow(Pdu.of(Pdu.DATA_IN, count == leftInBurst ? Pdu.FINAL : 0, task.tag))
                    .set(Pdu.Field.TRANSFER_TAG, Pdu.NO_TAG)
                    .set(Pdu.Field.DATA_NUMBER, pdus.size())
                    .set(Pdu.Field.OFFSET, offset)
                    .carrying(task.memory(offset, count)));
        }
        pdus.add(response.set(Pdu.Field.DATA_NUMBER, pdus.size() + task.solicitations));
        link.send(pdus, whenSent);
    }

    @Override
    public void solicit(Task task, Terms terms, Numbers numbers, Runnable whenFetched) {
        int length = Math.min(task.wanted - task.received, terms.maxBurst);
        int tag = transferTags++ & Integer.MAX_VALUE;
        link.send(numbers.stamp(Pdu.of(Pdu.READY_TO_TRANSFER, Pdu.FINAL, task.tag), false)
                .setLun(task.command.lun())
                .set(Pdu.Field.TRANSFER_TAG, tag)
                .set(Pdu.Field.DATA_NUMBER, task.solicitations++)
                .set(Pdu.Field.OFFSET, task.received)
                .set(Pdu.Field.DESIRED_LENGTH, length));
        task.expectBurst(tag, task.received + length);
    }
}
