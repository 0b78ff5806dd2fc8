package dev.verbena.run;

import dev.verbena.Status;
import dev.verbena.soft.fault.Faults;
import dev.verbena.soft.fault.VerbFault;
import dev.verbena.soft.fault.VerbFaults;
import org.jspecify.annotations.Nullable;

/** The value of {@code --faults}. The library fails calls itself, since one of the program's may be several of the device's, or none. Thread-safe. */
public final class RunFaults {
    /** The parts that are left to the device. */
    final String ofDevice;

    final Faults all;

    /** Null unless a call is to fail. */
    private final @Nullable VerbFaults calls;

    /** @throws IllegalArgumentException naming the part that is wrong */
    public RunFaults(String specification) {
        all = Faults.parse(specification, Verb.thatCanFail());
        ofDevice = Faults.withoutCalls(specification);
        calls = all.verbs().isEmpty() ? null : new VerbFaults(all.verbs());
    }

    /** Returns whether they leave something to chance, and name no seed. */
    public boolean needSeed() {
        return all.touchesPackets() && all.seed().isEmpty();
    }

    /** Returns whether the C half must pass on the calls that it could answer without a JVM. */
    public boolean concernQueries() {
        return !all.outages().isEmpty()
                || all.verbs().stream()
                        .anyMatch(fault -> fault.name().matches("ibv_(open|close)_device|ibv_query_(device|port|gid)"));
    }

    void count(Verb verb) throws Refusal {
        if (calls != null && calls.count(verb.function) instanceof VerbFault.Call fault) {
            throw new Refusal(fault.errno().number, "it fails by the fault " + fault);
        }
    }

    /** Returns whether a request may have got a status through no mistake of the program's. */
    boolean mayCause(Status status) {
        return all.verbs().stream()
                .anyMatch(fault -> fault instanceof VerbFault.Request request && request.status() == status);
    }
}
