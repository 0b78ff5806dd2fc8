package dev.verbena.guard;

import dev.verbena.GuardReport;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Which thread owns a queue. The first to use it does, until it hands it over. */
public final class Owner {
    private final Supplier<String> name;
    private final Consumer<Finding> findings;
    private final AtomicReference<@Nullable Claim> claim = new AtomicReference<>();

    public Owner(Supplier<String> name, Consumer<Finding> findings) {
        this.name = name;
        this.findings = findings;
    }

    public void use() {
        Claim current = claim.get();
        if (current == null) {
            current = claim.compareAndExchange(
                    null, new Claim(Thread.currentThread(), Callbacks.ofThisThread().actor, Site.here()));
        }
        if (current != null && !current.isMine()) {
            String fix = "use a queue from one thread, or have its owner call handOver() before the next takes it";
            report("used", current, fix);
        }
    }

    public void handOver() {
        Claim current = claim.get();
        if (current == null || current.isMine()) {
            claim.compareAndSet(current, null);
        } else {
            String fix = "call handOver() on the thread that owns the queue, after its last use there";
            report("handed over", current, fix);
        }
    }

    /**
     * Returns whether this thread may close the queue. An owner that has ended cannot be using it, so anyone may clean up
     * after it.
     */
    public boolean close() {
        Claim current = claim.get();
        if (current == null || current.isMine() || !current.thread.isAlive()) {
            return true;
        }
        report("closed", current, "close it on the thread that owns it, or have that thread call handOver() first");
        return false;
    }

    private void report(String verb, Claim current, String fix) {
        Site here = Site.here();
        findings.accept(new Finding(
                GuardReport.Check.OWNERSHIP,
                verb,
                name.get() + " was " + verb + " by " + here.thread() + ", but " + current.site.thread() + " owns it",
                List.of(Map.entry(verb, here), Map.entry("taken", current.site)),
                fix));
    }

    private record Claim(Thread thread, Object actor, Site site) {
        boolean isMine() {
            return thread.equals(Thread.currentThread()) || actor.equals(Callbacks.ofThisThread().actor);
        }
    }
}
