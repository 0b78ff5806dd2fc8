package dev.verbena.stress;

import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.Outcome;

/** How each test is graded. Its result is a few words, from {@link Race#outcome}. */
@Outcome(id = "ok.*", expect = Expect.ACCEPTABLE, desc = "The contract held.")
@Outcome(expect = Expect.FORBIDDEN, desc = "The contract was broken.")
public final class Outcomes {
    private Outcomes() {}
}
