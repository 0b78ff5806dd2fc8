package dev.verbena.roce.uc;

import static java.util.Objects.requireNonNull;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Status;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.rc.AccessFlags;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.SoftDomain;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * An Unreliable Connection (UC) queue pair, connected by {@code modify}. It has a {@link UcResponder} from the state RTR on, and a {@link
 * UcRequester} from RTS on. Guarded by the worker's lock, which {@link #query} takes itself.
 */
public final class UcQueuePair extends RoceQueuePair {
    private final AccessFlags accessFlags = new AccessFlags();
    private @Nullable UcResponder responder;
    private @Nullable UcRequester requester;

    /** Whether it is in RTR, and has had no packet. */
    private boolean awaitsFirstPacket;

    public UcQueuePair(PortDevice device, SoftDomain domain, int number, QueuePairSetup setup) {
        super(device, domain, number, setup);
    }

    @Override
    protected boolean accepts(Packet packet, UdpAddress from) {
        return responder != null
                && from.hasHostOf(responder.path.address())
                && (packet.isUc()
                        || (packet.opcode() == BthOpcode.ACKNOWLEDGE && requester != null && requester.takesCredits()));
    }

    @Override
    protected void onPacket(Packet packet, Incoming datagram) {
        if (packet.opcode() == BthOpcode.ACKNOWLEDGE) {
            requireNonNull(requester).onCredit(packet);
            shard.transmitScheduler.schedule(this);
            return;
        }
        if (awaitsFirstPacket) {
            awaitsFirstPacket = false;
            communicationEstablished();
        }
        requireNonNull(responder).onRequest(packet);
    }

    @Override
    protected void transmit() {
        shard.transmitScheduler.sendNow(this);
    }

    @Override
    protected boolean send() {
        boolean hasMore = requester != null && requester.send();
        // After the requests, since only the last packet of a GSO batch may be shorter.
        if (responder != null) {
            responder.sendCredit();
        }
        return hasMore;
    }

    @Override
    protected void transition(QueuePairState target, Attributes attributes) throws RdmaException {
        if (target == QueuePairState.RESET) {
            responder = null;
            requester = null;
        } else if (target == QueuePairState.READY_TO_RECEIVE) {
            ConnectionPath path = device.port.pathTo(shard, attributes);
            int psn = attributes.get(Attribute.RECEIVE_PSN).orElseThrow();
            responder = new UcResponder(
                    this, path, psn, accessFlags, device.owns(path.address().host()));
        } else if (target == QueuePairState.READY_TO_SEND && requester == null) {
            int psn = attributes.get(Attribute.SEND_PSN).orElseThrow();
            requester = new UcRequester(this, requireNonNull(responder).path, psn, responder.isPeerLocal);
        }
        awaitsFirstPacket = target == QueuePairState.READY_TO_RECEIVE;
        accessFlags.onTransition(target, attributes);
    }

    @Override
    public Attributes query() {
        return worker().call(() -> {
            Attributes all = accessFlags.query();
            if (responder != null) {
                all = all.with(Attribute.PEER_ADDRESS, responder.path.address().socketAddress())
                        .with(Attribute.PEER_QUEUE_PAIR, responder.path.destQpn())
                        .with(Attribute.PATH_MTU, responder.path.mtu())
                        .with(Attribute.RECEIVE_PSN, (int) responder.expectedPsn & Packet.MASK_24);
            }
            return requester == null ? all : all.with(Attribute.SEND_PSN, (int) requester.nextPsn & Packet.MASK_24);
        });
    }

    @Override
    public void fail(Failure failure, @Nullable WorkRequest failedRequest, Status status) {
        stopTransport(false);
        end(failure, failedRequest, status);
    }

    @Override
    protected void stopTransport(boolean orderly) {
        if (requester != null) {
            requester.stop();
        }
    }

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {
        throw new AssertionError("the core connects only reliable queue pairs");
    }
}
