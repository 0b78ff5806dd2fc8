package dev.verbena.sdp.agent;

import dev.verbena.sdp.SdpSelectorProvider;
import dev.verbena.sdp.jdk.Notices;
import java.lang.instrument.Instrumentation;
import java.nio.channels.spi.SelectorProvider;

/** Names our {@link SelectorProvider} as the JVM's, unless the program has its own. The JDK makes it when a channel is first needed. */
final class SelectorProviders {
    /** The JDK loads this class when it chooses the provider. */
    static final String HOLDER = "java.nio.channels.spi.SelectorProvider$Holder";

    /** The name of both the system property and the service. */
    private static final String KEY = SelectorProvider.class.getName();

    private static final String OURS = SdpSelectorProvider.class.getName();

    private SelectorProviders() {}

    static void install(Instrumentation instrumentation) {
        for (Class<?> loaded : instrumentation.getInitiatedClasses(null)) {
            if (loaded.getName().equals(HOLDER) && !isOurs()) {
                Notices.once("channels stay on TCP, since they were in use before the agent started;"
                        + " name it before the other agents");
                return;
            }
        }
        if (System.getProperty(KEY) == null && !hasService()) {
            System.setProperty(KEY, OURS);
        }
    }

    /** The property would override such a provider. */
    private static boolean hasService() {
        for (Module module : ModuleLayer.boot().modules()) {
            for (var provides : module.getDescriptor().provides()) {
                if (provides.service().equals(KEY)) {
                    return true;
                }
            }
        }
        return ClassLoader.getSystemResource("META-INF/services/" + KEY) != null;
    }

    static boolean isOurs() {
        return OURS.equals(System.getProperty(KEY));
    }

    /** Runs as the JDK chooses, since the program may have set the property by then. */
    static void onChoice() {
        if (!isOurs()) {
            Notices.once("channels stay on TCP, since the program has its own SelectorProvider");
        }
    }
}
