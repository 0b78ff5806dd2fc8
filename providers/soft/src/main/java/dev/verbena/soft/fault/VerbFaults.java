package dev.verbena.soft.fault;

import dev.verbena.RdmaException;
import dev.verbena.spi.WorkRequest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Counts the calls and requests of one device, and picks those that are to fail. Thread-safe. */
public final class VerbFaults {
    private final List<VerbFault> faults;
    private final Map<String, AtomicLong> counts = new HashMap<>();

    public VerbFaults(List<VerbFault> faults) {
        this.faults = faults;
        faults.forEach(fault -> counts.put(fault.name(), new AtomicLong()));
    }

    /** Counts one, and returns its fault if it has one. */
    public @Nullable VerbFault count(String name) {
        AtomicLong count = counts.get(name);
        if (count == null) {
            return null;
        }
        long nth = count.incrementAndGet();
        for (VerbFault fault : faults) {
            if (fault.nth() == nth && fault.name().equals(name)) {
                return fault;
            }
        }
        return null;
    }

    public void countCall(String name) throws RdmaException {
        if (count(name) instanceof VerbFault.Call fault) {
            throw new RdmaException(fault.errno().reason, "the call has failed by the fault " + fault);
        }
    }

    /** The transport must not have looked at the request yet. */
    public void countRequest(String name, WorkRequest request) {
        if (count(name) instanceof VerbFault.Request fault) {
            request.setFault(fault.status());
        }
    }
}
