package dev.verbena.run.guard;

import dev.verbena.rdmacore.ffi.Downcalls;
import java.lang.foreign.Linker;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Writes reports to the standard error stream, and ends the process after one if the user has asked for that. Thread-safe. */
public final class Reporter {
    private static final int LIMIT = 100;

    private final Set<Check> skipped = Check.parse(System.getProperty("verbena.run.guard.skip", ""));
    private final int exitStatus = Integer.getInteger("verbena.run.guard.exit", 0);
    private final Set<String> given = new HashSet<>();
    private final Symbolizer symbolizer = new Symbolizer();

    public boolean isOn(Check check) {
        return !skipped.contains(check);
    }

    public void report(Mistake mistake) {
        report(List.of(mistake));
    }

    public synchronized void report(List<Mistake> mistakes) {
        int before = given.size();
        for (Mistake mistake : mistakes) {
            if (isOn(mistake.check) && given.size() < LIMIT && given.add(mistake.key())) {
                System.err.print(textOf(mistake)
                        + (given.size() == LIMIT ? "verbena: guard: later mistakes are not reported\n" : ""));
            }
        }
        if (exitStatus != 0 && given.size() > before) {
            exit();
        }
    }

    private String textOf(Mistake mistake) {
        StringBuilder text = new StringBuilder("verbena: guard, " + mistake.check + ": " + mistake.what + '\n');
        mistake.sites.forEach((role, site) -> {
            text.append("  ")
                    .append(role)
                    .append(" by thread ")
                    .append(site.thread)
                    .append('\n');
            symbolizer
                    .describe(site)
                    .forEach(frame -> text.append("    at ").append(frame).append('\n'));
        });
        return text.append("  fix: ").append(mistake.fix).append('\n').toString();
    }

    /** The program's own handlers could hang or crash in the state that it is in, so none runs. */
    private void exit() {
        long stdout =
                Linker.nativeLinker().defaultLookup().findOrThrow("stdout").address();
        var _ = Downcalls.libc("fflush", Downcalls.pointerAt(stdout));
        var _ = Downcalls.libc("_exit", exitStatus);
    }
}
