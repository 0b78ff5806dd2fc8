package dev.verbena.iser.server;

import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import dev.verbena.common.Log;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.IserHeader;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.RdmaLink;
import java.util.List;

/** Data by RDMA Write and RDMA Read (RFC 7145, 7.3). */
final class IserMover implements Mover {
    private final RdmaLink link;
    private final boolean invalidates;
    private final boolean mayRead;

    private IserMover(RdmaLink link, boolean invalidates, boolean mayRead) {
        this.link = link;
        this.invalidates = invalidates;
        this.mayRead = mayRead;
    }

    static IserMover accept(Device device, ProtectionDomain domain, ConnectRequest request) throws RdmaException {
        RdmaLink link;
        try {
            link = new RdmaLink(device, domain);
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("refused " + request.peer() + ": " + e.getMessage());
            request.reject("the target is out of resources");
            throw e;
        }
        try {
            boolean invalidates = device.capabilities().supports(Feature.SEND_WITH_INVALIDATE)
                    && IserHeader.welcomesInvalidation(request.peer().privateData());
            return new IserMover(
                    link,
                    invalidates,
                    request.accept(link.queuePair, link.parameters(invalidates).withTimeout(Timeouts.SILENCE_LIMIT))
                                    .outboundReads()
                            > 0);
        } catch (RdmaException | RuntimeException e) {
            link.close();
            throw e;
        }
    }

    @Override
    public Link link() {
        return link;
    }

    @Override
    public boolean canServe(Task task) {
        return task.received < task.wanted
                ? mayRead && task.command.writeBuffer != null
                : task.mostToGive() == 0 || task.command.readBuffer != null;
    }

    @Override
    public void respond(Task task, int length, Pdu response, Terms terms, Numbers numbers, Runnable whenSent) {
        RemoteRegion readBuffer = task.command.readBuffer;
        response.spentBuffer =
                !invalidates || task.expected == 0 ? null : readBuffer != null ? readBuffer : task.command.writeBuffer;
        if (length == 0) {
            link.send(List.of(response), whenSent);
        } else {
            link.sendAfter(
                    new RdmaLink.Transfer(requireNonNull(task.buffer), 0, length, requireNonNull(readBuffer), 0),
                    response,
                    whenSent);
        }
    }

    @Override
    public void solicit(Task task, Terms terms, Numbers numbers, Runnable whenFetched) {
        long from = terms.writeBufferSkipsUnsolicited ? 0 : task.received;
        link.fetch(
                new RdmaLink.Transfer(
                        requireNonNull(task.buffer),
                        task.received,
                        task.wanted - task.received,
                        requireNonNull(task.command.writeBuffer),
                        from),
                whenFetched);
        task.state = Task.State.FETCHING;
    }
}
