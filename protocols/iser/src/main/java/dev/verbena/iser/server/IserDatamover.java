package dev.verbena.iser.server;

import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectParameters;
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

/** Data by RDMA Write and RDMA Read (RFC 7145, 7.3). */
record IserDatamover(IserTransport transport, boolean invalidates, boolean mayRead) implements Datamover {
    static IserDatamover accept(Device device, ProtectionDomain domain, ConnectRequest request) throws RdmaException {
        IserTransport transport;
        try {
            transport = new IserTransport(device.nextWorker(), domain);
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("refused " + request.peer() + ": " + e.getMessage());
            request.reject("the target is out of resources");
            throw e;
        }
        try {
            boolean invalidates = device.capabilities().supports(Feature.SEND_WITH_INVALIDATE)
                    && IserHeader.welcomesInvalidation(request.peer().privateData());
            ConnectParameters parameters = transport.parameters(invalidates).withTimeout(Timeouts.SILENCE_LIMIT);
            int reads = request.accept(transport.queuePair, parameters).outboundReads();
            return new IserDatamover(transport, invalidates, reads > 0);
        } catch (RdmaException | RuntimeException e) {
            transport.close();
            throw e;
        }
    }

    @Override
    public boolean canServe(ScsiTask task) {
        return task.received < task.wanted
                ? mayRead && task.command.writeBuffer != null
                : task.mostToGive() == 0 || task.command.readBuffer != null;
    }

    @Override
    public void respond(TargetSession session, ScsiTask task, int length, Pdu response, Runnable whenSent) {
        RemoteRegion readBuffer = task.command.readBuffer;
        response.bufferToInvalidate =
                !invalidates || task.expected == 0 ? null : readBuffer != null ? readBuffer : task.command.writeBuffer;
        IserTransport.Transfer data = length == 0
                ? null
                : new IserTransport.Transfer(requireNonNull(task.buffer), 0, length, requireNonNull(readBuffer), 0);
        transport.writeThenSend(data, response, whenSent);
    }

    @Override
    public void solicit(TargetSession session, ScsiTask task, Runnable whenFetched) {
        long from = session.parameters.writeBufferSkipsUnsolicited ? 0 : task.received;
        int length = task.wanted - task.received;
        RemoteRegion source = requireNonNull(task.command.writeBuffer);
        transport.rdmaRead(
                new IserTransport.Transfer(requireNonNull(task.buffer), task.received, length, source, from),
                whenFetched);
        task.state = ScsiTask.State.FETCHING;
    }
}
