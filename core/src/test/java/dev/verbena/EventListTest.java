package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class EventListTest extends OnFakeDevice {
    @Test
    void itBehavesAsAPlainQueueDoes() throws RdmaException {
        List<Event> kinds = new ArrayList<>(List.of(new Event.PortChanged(true), new Event.PortChanged(false)));
        for (int i = 0; i < 4; i++) {
            CompletionQueue queue = device.createCompletionQueue(1);
            kinds.add(new Event.CompletionsReady(queue));
            kinds.add(new Event.CompletionQueueOverrun(queue));
        }
        EventList list = new EventList();
        ArrayDeque<Event> model = new ArrayDeque<>();
        SplittableRandom random = new SplittableRandom(1);
        for (int step = 0; step < 20_000; step++) {
            Event event = kinds.get(random.nextInt(kinds.size()));
            Resource source = EventList.sourceOf(event);
            int action = random.nextInt(10);
            if (action == 0 && model.poll() != null) {
                list.removeFirst();
            } else if (action == 1 && source != null) {
                list.removeAllOf(source);
                model.removeIf(each -> source.equals(EventList.sourceOf(each)));
            } else if (action == 2) {
                list.removeIf(event::equals);
                model.removeIf(event::equals);
            } else {
                list.remove(event);
                model.remove(event);
                list.add(event);
                model.add(event);
            }
            assertThat(list.first()).isEqualTo(model.peek());
            assertThat(list.size()).isEqualTo(model.size());
        }
    }
}
