package dev.verbena.testkit.suite;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.Connection;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Waiting for completions and events, in a thread or in an event loop. */
abstract class EventTests extends ProviderTestBase {
    @Test
    void sleepingWaiterIsWokenByACompletion() throws Exception {
        far.postReceives(1, 1);
        connect();
        assertThat(far.completions.await(MOMENT)).isFalse();
        Call<Boolean> waiter = Call.start(() -> far.completions.await(TOO_LONG)).blocked();

        near.ping(1);

        assertThat(waiter.result()).isTrue();
    }

    @Test
    void wakeUpEndsTheCurrentWaitOrTheNext() throws Exception {
        Call<Boolean> onCompletions =
                Call.start(() -> near.completions.await(TOO_LONG)).blocked();
        near.completions.wakeUp();
        assertThat(onCompletions.result()).isFalse();

        near.events.wakeUp();
        assertThat(Call.start(() -> near.events.await(TOO_LONG)).result()).isFalse();
    }

    @Test
    void eachRequestGivesOneCompletionEvent() throws Exception {
        far.postReceives(2, 1);
        connect();
        far.completions.requestEvent(far.events);
        assertNoEvent("a further event", far.events);

        near.ping(1);
        assertThat(far.next(Event.CompletionsReady.class).queue()).isSameAs(far.completions);
        far.take();
        near.ping(2);
        assertThat(far.completions.await(PATIENCE)).isTrue();
        assertNoEvent("an event that nobody asked for", far.events);

        far.completions.requestEvent(far.events);
        assertThat(far.events.next(Duration.ZERO)).contains(new Event.CompletionsReady(far.completions));
    }

    @Test
    void solicitedEventWaitsForASolicitedMessage() throws Exception {
        Region source = near.random(200_000);
        RemoteRegion remote = readable(far.blank(8));
        far.postReceives(2, 200_000);
        connect();
        far.completions.requestSolicitedEvent(far.events);

        // The answer to the Read proves that the Send has arrived.
        near.sends.send(1, source, 0, 8).unsignalled();
        near.sends.read(2, near.blank(8), 0, 8, remote, 0);
        near.finish();
        if (has(Fixture.Quirk.NOTIFIES_OF_ANY_COMPLETION)) {
            far.next(Event.CompletionsReady.class);
            far.completions.requestSolicitedEvent(far.events);
        }
        assertNoEvent("an event for a plain Send", far.events);
        near.sends.send(3, source, 0, 200_000).solicited();
        near.sends.flush();

        far.next(Event.CompletionsReady.class);
        assertThat(far.ready()).extracting(Completion::length).containsExactly(8L, 200_000L);
    }

    @Test
    void failureCountsAsSolicited() throws Exception {
        EventQueue events = server.createEventQueue();
        far.postReceives(1, 1);
        connect();
        far.completions.requestSolicitedEvent(events);

        near.queuePair.disconnect();

        next(events, Event.CompletionsReady.class);
        assertThat(far.take().status()).isEqualTo(Status.FLUSHED);
    }

    @Test
    void eventsGoToTheDeviceUnlessAnotherQueueIsNamed() throws Exception {
        QueuePair queuePair = keep(near.domain.createQueuePair(QueuePairOptions.reliable(near.completions)));
        client.connectionManager().startConnect(queuePair, acceptor.localAddress(), DEFAULTS);
        acceptor.next(PATIENCE).accept(far.queuePair, DEFAULTS);

        assertThat(next(client.events(), Event.Connected.class).queuePair()).isSameAs(queuePair);
        far.queuePair.disconnect();
        assertThat(next(client.events(), Event.Disconnected.class).queuePair()).isSameAs(queuePair);
    }

    @Test
    void oneLoopThatSleepsInASelectorServesManyClients() throws Exception {
        int clients = 20;
        try (Selector selector = Selector.open()) {
            EventQueue events = server.createEventQueue(selector::wakeup);
            Acceptor port = listen(AcceptorOptions.defaults().withEvents(events));
            assertThatIllegalStateException().isThrownBy(() -> port.next(MOMENT));
            Call<Boolean> visits = Call.run(() -> Call.inParallel(clients, number -> {
                try (Connection connection = client.connect(port.localAddress(), OPTIONS.raw())) {
                    connection.send(Bytes.random(64, number));
                    assertReceives(connection, Bytes.random(64, number));
                }
            }));

            List<Event> seen = new ArrayList<>();
            far.completions.requestEvent(events);
            while (seen.stream().filter(Event.Disconnected.class::isInstance).count() < clients) {
                long start = System.nanoTime();
                selector.select(PATIENCE.toMillis());
                assertThat(Duration.ofNanos(System.nanoTime() - start))
                        .as("a sleep")
                        .isLessThan(PATIENCE);
                int old = seen.size();
                events.poll(seen::add, Integer.MAX_VALUE);
                for (Event event : seen.subList(old, seen.size())) {
                    echo(event, events);
                }
            }

            visits.result();
            assertThat(seen).filteredOn(Event.Connected.class::isInstance).hasSize(clients);
        }
    }

    private void echo(Event event, EventQueue events) throws RdmaException {
        if (event instanceof Event.ConnectRequested(ConnectRequest request)) {
            QueuePair queuePair = keep(far.domain.createQueuePair(
                    QueuePairOptions.reliable(far.completions).withEvents(events)));
            Region buffer = far.blank(64);
            queuePair.setAttachment(buffer);
            TestQueuePair.postReceives(queuePair.receiveQueue(), buffer, 1, 64);
            request.startAccept(queuePair, DEFAULTS);
        } else if (event instanceof Event.CompletionsReady(CompletionQueue queue)) {
            CompletionHandler sendBack = (queuePair, id, opcode, _, length, _) -> {
                if (opcode.isReceive()) {
                    queuePair.sendQueue().send(id, (Region) requireNonNull(queuePair.attachment()), 0, length);
                    queuePair.sendQueue().flush();
                }
            };
            queue.poll(sendBack, 4);
            queue.requestEvent(events);
        }
    }
}
