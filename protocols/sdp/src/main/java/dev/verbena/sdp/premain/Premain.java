package dev.verbena.sdp.premain;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/**
 * What the JVM calls. This class alone is compiled for Java 8, since {@code JAVA_TOOL_OPTIONS} gives the agent to older JVMs too, and one
 * that cannot load its agent aborts. So it names no other class of ours.
 */
public final class Premain {
    private static final int NEEDED_VERSION = 25;

    private static boolean hasGivenUp;

    private Premain() {}

    /** Runs once for each {@code -javaagent} that names this jar, on the main thread. The JVM passes null for no argument. */
    public static void premain(String argument, Instrumentation instrumentation) {
        if (hasGivenUp) {
            return;
        }
        // Java 8 calls itself 1.8.
        int version = Integer.parseInt(
                System.getProperty("java.specification.version").replace("1.", ""));
        if (version < NEEDED_VERSION) {
            giveUp("the agent needs Java " + NEEDED_VERSION + " or later, and this is Java " + version);
            return;
        }
        try {
            // This comes first, since the program's class path may have an SdpAgent of another build.
            Method addMissing = Class.forName("dev.verbena.sdp.premain.Libraries")
                    .getDeclaredMethod("addMissing", Instrumentation.class);
            addMissing.invoke(null, instrumentation);
            Class.forName("dev.verbena.sdp.agent.SdpAgent")
                    .getMethod("premain", String.class, Instrumentation.class)
                    .invoke(null, argument, instrumentation);
        } catch (InvocationTargetException e) {
            Throwable cause = e.getCause();
            giveUp(cause instanceof IllegalStateException ? cause.getMessage() : "the agent cannot start: " + cause);
        } catch (ReflectiveOperationException | LinkageError e) {
            giveUp("the agent cannot start: " + e);
        }
    }

    private static void giveUp(Object reason) {
        hasGivenUp = true;
        if (!Boolean.getBoolean("verbena.sdp.quiet")) {
            System.err.println("verbena: all sockets stay on TCP: " + reason);
        }
    }
}
