package dev.verbena.examples.mistakes;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.GuardReport;
import dev.verbena.Verbena;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Runs a faulty program or its corrected twin. The guard's reports reach standard error through the log. */
final class Twins {
    static final Duration PATIENCE = Duration.ofSeconds(30);

    private static final GuardOptions GUARD = GuardOptions.defaults().withStallThreshold(Duration.ofMillis(250));

    private Twins() {}

    static List<GuardReport> reportsOf(Program program) throws Exception {
        Device device = Verbena.open(DeviceOptions.defaults().withGuard(GUARD));
        try (device) {
            program.run(device);
        }
        return device.guard().reports();
    }

    /** Exits with 1 if a mistake was found, and with 2 for wrong usage. */
    static void run(String[] args, Program faulty, Program corrected) throws Exception {
        if (args.length > 0 && !List.of(args).equals(List.of("corrected"))) {
            System.err.println("give no argument for the faulty program, or 'corrected' for its twin");
            System.exit(2);
        }
        try {
            if (reportsOf(args.length == 0 ? faulty : corrected).isEmpty()) {
                IO.println("the guard found nothing");
                return;
            }
        } catch (IOException e) {
            System.err.println(e.getMessage());
        }
        System.exit(1);
    }

    interface Program {
        void run(Device device) throws Exception;
    }
}
