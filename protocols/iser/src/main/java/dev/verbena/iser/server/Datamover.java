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
import dev.verbena.common.Endpoint;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.IserHeader;
import dev.verbena.iser.wire.IserTransport;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The datamover of RFC 5047: moves a command's data over one kind of transport. It is called under its session's monitor, and never
 * blocks.
 */
sealed interface Datamover {
    PduTransport transport();

    /** Returns whether a command says enough for its data to be moved. */
    boolean canServe(ScsiTask task);

    /** Sends the first bytes of a task's buffer, and then its response. */
    void respond(TargetSession session, ScsiTask task, int length, Pdu response, Runnable whenSent);

    /**
     * Asks for some of what a task still lacks.
     *
     * @param whenFetched runs if the data has come by RDMA Read, and not in Data-Out PDUs
     */
    void solicit(TargetSession session, ScsiTask task, Runnable whenFetched);

    /** Runs on the connection's own thread. */
    interface Opener {
        Datamover open() throws IOException;
    }

    /** Data in Data-In PDUs, and in the Data-Out PDUs that an R2T asks for (RFC 7143, 11.7 and 11.8). */
    record Tcp(PduTransport transport, AtomicInteger transferTags) implements Datamover {
        Tcp(PduTransport transport) {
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
                int leftInBurst =
                        Math.min(length - offset, parameters.maxBurstLength - offset % parameters.maxBurstLength);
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

    /** Data by RDMA Write and RDMA Read (RFC 7145, 7.3). */
    record Iser(IserTransport transport, boolean invalidates, boolean mayRead) implements Datamover {
        static Iser accept(Device device, ProtectionDomain domain, ConnectRequest request) throws RdmaException {
            IserTransport transport;
            try {
                transport = new IserTransport(device.nextWorker(), domain, Endpoint.serverIsolation(device));
            } catch (RdmaException | LimitExceededException e) {
                Log.event(PeerEvent.REFUSE, Log.Peer.of(request), "refused " + request.peer() + ": " + e.getMessage());
                request.reject("the target is out of resources");
                throw e;
            }
            try {
                boolean invalidates = device.capabilities().supports(Feature.SEND_WITH_INVALIDATE)
                        && IserHeader.welcomesInvalidation(request.peer().privateData());
                ConnectParameters parameters = transport.parameters(invalidates).withTimeout(Timeouts.SILENCE_LIMIT);
                int reads = request.accept(transport.queuePair, parameters).outboundReads();
                return new Iser(transport, invalidates, reads > 0);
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
            response.bufferToInvalidate = !invalidates || task.expected == 0
                    ? null
                    : readBuffer != null ? readBuffer : task.command.writeBuffer;
            IserTransport.Transfer data = length == 0
                    ? null
                    : new IserTransport.Transfer(
                            requireNonNull(task.buffer).region(), 0, length, requireNonNull(readBuffer), 0);
            transport.writeThenSend(data, response, whenSent);
        }

        @Override
        public void solicit(TargetSession session, ScsiTask task, Runnable whenFetched) {
            long from = session.parameters.writeBufferSkipsUnsolicited ? 0 : task.received;
            int length = task.wanted - task.received;
            RemoteRegion source = requireNonNull(task.command.writeBuffer);
            transport.rdmaRead(
                    new IserTransport.Transfer(
                            requireNonNull(task.buffer).region(), task.received, length, source, from),
                    whenFetched);
            task.state = ScsiTask.State.FETCHING;
        }
    }
}
