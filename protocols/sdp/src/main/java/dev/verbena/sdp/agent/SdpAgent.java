package dev.verbena.sdp.agent;

import dev.verbena.DeviceOptions;
import dev.verbena.sdp.jdk.Notices;
import dev.verbena.sdp.jdk.RoutingRules;
import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Moves a program's sockets and channels over to SDP, for the addresses that the rules name.
 *
 * <pre>java -javaagent:verbena-sdp.jar -Dverbena.sdp.rules='connect 192.0.2.0/24 *' ...</pre>
 *
 * <p>The program's {@code main} may still set the properties that the JDK reads once, as for logging or {@code java.net.preferIPv4Stack}. So
 * nothing here may log, or touch an {@code InetAddress} or a channel. The router is made when the program first opens a socket.
 */
public final class SdpAgent {
    private static boolean isPrepared;
    private static boolean isInstalled;

    private SdpAgent() {}

    /**
     * For {@code Premain} to call, once for each time that the agent is named. The rules of all those and of the property add up. A wrong
     * rule or setting ends the JVM with one line and the status 2.
     *
     * @throws IllegalStateException if the agent cannot work in this JVM, which then runs on without it
     */
    @SuppressWarnings("SystemExitOutsideMain") // An exception would make the JVM dump core.
    public static void premain(@Nullable String argument, Instrumentation instrumentation) {
        if (!isPrepared) {
            ModuleAccess.grant(instrumentation);
            isPrepared = true;
        }
        try {
            var _ = DeviceOptions.defaults();
            if (gatherRules(argument) && !isInstalled) {
                isInstalled = true;
                install(instrumentation);
            }
        } catch (IllegalArgumentException e) {
            System.err.println("verbena: " + e.getMessage());
            System.exit(2);
        }
    }

    /** Leaves all the rules in the property, where the router finds them, and returns whether there are any. */
    private static boolean gatherRules(@Nullable String argument) {
        String property = System.getProperty(RoutingRules.PROPERTY, "");
        boolean hasArgument = argument != null && !argument.isBlank();
        if (property.isBlank() && !hasArgument) {
            // That is no error: JAVA_TOOL_OPTIONS may name the agent for every JVM, and only some have rules.
            Notices.once("the agent has no rules, so it moves nothing; " + RoutingRules.USAGE);
            return false;
        }
        List<RoutingRules.Rule> all = new ArrayList<>();
        if (!property.isBlank()) {
            all.addAll(RoutingRules.of(property).rules());
        }
        if (argument != null && hasArgument) {
            all.addAll(RoutingRules.of(argument, "the agent's argument").rules());
        }
        if (all.isEmpty()) {
            return false;
        }
        System.setProperty(RoutingRules.PROPERTY, new RoutingRules(all).toString());
        return true;
    }

    private static void install(Instrumentation instrumentation) {
        ModuleAccess.enableNativeAccess();
        SocketImplFactories.install();
        SelectorProviders.install(instrumentation);
        ClassPatcher.install(instrumentation);
    }
}
