package dev.verbena.system.guard;

import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test a guarded {@link Rig}. */
abstract class GuardedTest {
    Rig rig;

    @BeforeEach
    final void openRig() throws IOException {
        rig = Rig.guarded();
    }

    @AfterEach
    final void closeRig() {
        rig.close();
    }

    final void reopen(DeviceOptions options) throws IOException {
        rig.close();
        rig = new Rig(options);
    }

    final void reopen(GuardOptions options) throws IOException {
        reopen(DeviceOptions.defaults().withGuard(options));
    }
}
