/** A JUnit extension, a simulated network, and the JUnit suite that every provider passes. */
module dev.verbena.testkit {
    requires transitive dev.verbena.core;
    requires transitive org.junit.jupiter.api;
    requires dev.verbena.soft;
    requires java.logging;
    requires jdk.management;
    requires jdk.net;
    requires org.assertj.core;
    requires org.junit.jupiter.params;
    requires static org.junit.platform.launcher;

    exports dev.verbena.testkit;
    exports dev.verbena.testkit.suite;

    opens dev.verbena.testkit to
            org.junit.platform.commons;
    opens dev.verbena.testkit.suite to
            org.junit.platform.commons;

    uses dev.verbena.spi.Provider;
}
