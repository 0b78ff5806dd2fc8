package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class EventQueueTest extends OnFakeDevice {
    private static final int MANY = 500_000;

    /** Calls that searched the queue would not finish. */
    @Test
    void replacingAndDroppingEventsLeavesManyOthersAlone() throws RdmaException {
        EventQueue events = device.createEventQueue();
        Failure failure = new Failure(Reason.TIMED_OUT, "no answer");
        InetSocketAddress peer = new InetSocketAddress(HOST, 7471);
        for (int i = 0; i < MANY; i++) {
            events.add(new Event.LookUpFailed(peer, failure));
        }
        QueuePair queuePair = reliable();
        Event ready = new Event.CompletionsReady(completions);

        for (int i = 0; i < MANY && !Thread.currentThread().isInterrupted(); i++) {
            events.replace(ready);
            events.add(new Event.Disconnected(queuePair, failure));
            events.dropEventsOf(queuePair);
        }

        List<Event> left = new ArrayList<>();
        assertThat(events.poll(left::add, Integer.MAX_VALUE)).isEqualTo(MANY + 1);
        assertThat(left.getLast()).isSameAs(ready);
    }
}
