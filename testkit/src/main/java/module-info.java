/** A simulated network, and the JUnit suite that every provider passes. */
module dev.verbena.testkit {
    requires transitive dev.verbena.core;
    requires transitive org.junit.jupiter.api;
    requires dev.verbena.soft;
    requires org.assertj.core;
}
