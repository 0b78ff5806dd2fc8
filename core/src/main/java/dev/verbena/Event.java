package dev.verbena;

import java.net.InetSocketAddress;

/** Something that happened outside any one request. Later releases may add kinds, so give a switch a default. */
public interface Event {
    /** A peer asks to connect, or looks a datagram service up. Accept, answer or reject it. */
    record ConnectRequested(ConnectRequest request) implements Event {}

    /** A queue pair is connected, and ready to send. */
    record Connected(QueuePair queuePair, PeerInfo peer) implements Event {}

    /**
     * The first packet has reached a queue pair that {@link QueuePair#modify} has connected, and left in {@link QueuePairState#READY_TO_RECEIVE}.
     * Only with {@link Feature#RESPONDER_CONTROLS}.
     */
    record CommunicationEstablished(QueuePair queuePair) implements Event {}

    /** A queue pair did not connect. Its receives are flushed. */
    record ConnectFailed(QueuePair queuePair, Failure failure) implements Event {}

    /**
     * A queue pair ended, in an orderly way if the reason is {@link Reason#DISCONNECTED}. All the work that it had is
     * now in its completion queues, and it takes no more from a shared receive queue.
     */
    record Disconnected(QueuePair queuePair, Failure failure) implements Event {}

    /** The answer to {@link ConnectionManager#startLookUp}. */
    record ServiceFound(DatagramService service) implements Event {}

    /** The other answer to {@link ConnectionManager#startLookUp}. */
    record LookUpFailed(InetSocketAddress peerAddress, Failure failure) implements Event {}

    /** The answer to {@link CompletionQueue#requestEvent}. */
    record CompletionsReady(CompletionQueue queue) implements Event {}

    /** A completion queue lost a completion. It is of no more use, and its queue pairs end. */
    record CompletionQueueOverrun(CompletionQueue queue) implements Event {}

    /** The answer to {@link SharedReceiveQueue#requestEventBelow}. */
    record ReceivesLow(SharedReceiveQueue queue) implements Event {}

    /** The device's port went up or down. */
    record PortChanged(boolean active) implements Event {}

    /** The device failed or was removed. Close it. */
    record DeviceFailed(Failure failure) implements Event {}
}
