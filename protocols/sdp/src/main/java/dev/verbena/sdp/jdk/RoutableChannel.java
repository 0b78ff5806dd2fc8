package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.Selectable;
import java.io.IOException;
import java.nio.channels.SelectableChannel;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A channel whose readiness is that of a channel of the JDK's, until it is moved. */
interface RoutableChannel {
    SelectableChannel tcp();

    /** Returns what tells its readiness in place of the JDK's channel, if anything does. */
    @Nullable
    Selectable moved();

    /** Returns those of the moved channel's ready operations that make sense in the channel's state. */
    default int filter(int operations) {
        return operations;
    }

    /** Only a channel whose keys are cancelled may block, and theirs inside would outlast them until the next select. */
    default void configureTcp(boolean blocks) throws IOException {
        if (blocks) {
            keys().forEach(RoutedKey::release);
        }
        tcp().configureBlocking(blocks);
    }

    /** Returns the keys that must hear when the route or the state changes. */
    List<RoutedKey> keys();
}
