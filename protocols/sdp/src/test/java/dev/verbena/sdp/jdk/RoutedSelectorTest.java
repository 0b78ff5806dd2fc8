package dev.verbena.sdp.jdk;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.SelectionKey;
import java.nio.channels.spi.SelectorProvider;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

/** A race that the contracts cannot arrange from outside. */
class RoutedSelectorTest {
    @Test
    void aChannelThatRegistersAsSoonAsItsOldKeyHasGoneIsWatched() throws Exception {
        SelectorProvider jdk = SelectorProvider.provider();
        Pipe pipe = jdk.openPipe();
        try (RoutedSelector selector = new RoutedSelector(jdk, jdk.openSelector());
                Pipe.SourceChannel source = pipe.source();
                Pipe.SinkChannel sink = pipe.sink()) {
            SelectionKey old = source.configureBlocking(false).register(selector, SelectionKey.OP_READ);
            old.cancel();
            FutureTask<Integer> selection = new FutureTask<>(selector::selectNow);
            // The key's monitor holds the selecting thread back where it lets go of the JDK's keys.
            synchronized (old) {
                Thread thread = Thread.ofPlatform().start(selection);
                until(() -> thread.getState() == Thread.State.BLOCKED);
                if (source.keyFor(selector) == null) {
                    source.register(selector, SelectionKey.OP_READ);
                }
            }
            selection.get();
            source.register(selector, SelectionKey.OP_READ);

            sink.write(ByteBuffer.allocate(1));

            assertThat(selector.selectNow()).isOne();
        }
    }
}
