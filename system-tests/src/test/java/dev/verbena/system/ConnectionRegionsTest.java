package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.WithVerbena;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A connection forgets its closed regions in batches, so that an allocation does not walk all earlier ones. */
class ConnectionRegionsTest {
    @Test
    @WithVerbena(guard = false)
    void closedRegionsAreForgottenInBatchesAndOpenOnesCloseWithIt(Pair<Connection> pair) throws RdmaException {
        List<Region> open = new ArrayList<>();
        while (open.size() < 100) {
            open.add(pair.client().allocate(8));
        }
        WeakReference<Region> closed = new WeakReference<>(pair.client().allocate(8));
        closed.get().close();

        open.add(pair.client().allocate(8));
        System.gc();
        assertThat(closed.get()).as("one allocation walks nothing").isNotNull();

        while (open.size() < 250) {
            open.add(pair.client().allocate(8));
        }
        System.gc();
        assertThat(closed.get()).as("by twice as many regions, it is forgotten").isNull();

        pair.client().close();
        assertThat(open).allMatch(Region::isClosed);
    }
}
