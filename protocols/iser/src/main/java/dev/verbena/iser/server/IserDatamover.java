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
import dev.verbena.iser.wire.IserTransport;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.util.List;

/** Data by RDMA Write and RDMA Read (RFC 7145, 7.3). */
final class IserDatamover implements Datamover {
    private final IserTransport transport;
    private final boolean invalidates;
    private final boolean mayRead;

    private IserDatamover(IserTransport transport, boolean invalidates, boolean mayRead) {
        this.transport = transport;
        this.invalidates = invalidates;
        this.mayRead = mayRead;
    }

    static IserDatamover accept(Device device, ProtectionDomain domain, ConnectRequest request) throws RdmaException {
        IserTransport transport;
        try {
            transport = new IserTransport(device, domain);
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("refused " + request.peer() + ": " + e.getMessage());
            request.reject("the target is out of resources");
            throw e;
        }
        try {
            boolean invalidates = device.capabilities().supports(Feature.SEND_WITH_INVALIDATE)
                    && IserHeader.welcomesInvalidation(request.peer().privateData());
            return new IserDatamover(
                    transport,
                    invalidates,
                    request.accept(
                                            transport.queuePair,
                                            transport.parameters(invalidates).withTimeout(Timeouts.SILENCE_LIMIT))
                                    .outboundReads()
                            > 0);
        } catch (RdmaException | RuntimeException e) {
            transport.close();
            throw e;
        }
    }

    @Override
    public PduTransport transport() {
        return transport;
    }

    @Override
    public boolean canServe(ScsiTask task) {
        return task.received < task.wanted
                ? mayRead && task.command.writeBuffer != null
                : task.mostToGive() == 0 || task.command.readBuffer != null;
    }

    @Override
    public void respond(
            ScsiTask task,
            int length,
            Pdu response,
            NegotiatedParameters parameters,
            SequenceNumbers numbers,
            Runnable whenSent) {
        RemoteRegion readBuffer = task.command.readBuffer;
        response.bufferToInvalidate =
                !invalidates || task.expected == 0 ? null : readBuffer != null ? readBuffer : task.command.writeBuffer;
        if (length == 0) {
            transport.send(List.of(response), whenSent);
        } else {
            transport.writeThenSend(
                    new IserTransport.Transfer(requireNonNull(task.buffer), 0, length, requireNonNull(readBuffer), 0),
                    response,
                    whenSent);
        }
    }

    @Override
    public void solicit(ScsiTask task, NegotiatedParameters parameters, SequenceNumbers numbers, Runnable whenFetched) {
        long from = parameters.writeBufferSkipsUnsolicited ? 0 : task.received;
        transport.rdmaRead(
                new IserTransport.Transfer(
                        requireNonNull(task.buffer),
                        task.received,
                        task.wanted - task.received,
                        requireNonNull(task.command.writeBuffer),
                        from),
                whenFetched);
        task.state = ScsiTask.State.FETCHING;
    }
}
