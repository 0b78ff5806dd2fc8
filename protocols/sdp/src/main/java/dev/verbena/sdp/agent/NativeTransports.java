package dev.verbena.sdp.agent;

import dev.verbena.sdp.jdk.Notices;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Leads programs from Netty's native transports, whose sockets the agent cannot move, to NIO. Thread-safe.
 *
 * <p>A program that asks whether such a transport is available is told that it is not. The transport still works, so a program that uses it
 * without asking runs on TCP, with a notice.
 *
 * <p>An event loop and its channels must be of one transport, so the answer never changes. Each copy of Netty, shaded under whatever
 * prefix, gets it at the first of these: the program asks, and is led to NIO; or it makes a native event loop or the address of a Unix
 * domain socket, and is told the truth from then on.
 */
final class NativeTransports {
    private static final String PREFER_NIO = "verbena.sdp.preferNio";

    /** The transports of Netty 4.1 and 4.2, and the incubator's io_uring. */
    private static final Pattern PATCHED = Pattern.compile("(?<netty>.*?)(?:\\.incubator)?\\.channel\\.(?:"
            + "(?<transport>epoll|kqueue|uring)\\.(?:Epoll|KQueue|I[oO]Uring)"
            + "(?<role>|EventLoop|IoHandler|SocketChannel|ServerSocketChannel)"
            + "|unix\\.DomainSocketAddress)");

    /** By the root package of each copy of Netty, whether its native transports are hidden. */
    private static final Map<String, Boolean> hidden = new ConcurrentHashMap<>();

    private NativeTransports() {}

    static List<Patch> patchesFor(String internalName) {
        String name = internalName.replace('/', '.');
        Matcher parts = PATCHED.matcher(name);
        if (!parts.matches()) {
            return List.of();
        }
        return switch (parts.group("role")) {
            case null -> inConstructors(Hook.NEW_DOMAIN_ADDRESS, name);
            case "" ->
                List.of(
                        Patch.filterResult("isAvailable()Z", Hook.IS_AVAILABLE, name),
                        Patch.filterResult(
                                "unavailabilityCause()Ljava/lang/Throwable;", Hook.UNAVAILABILITY_CAUSE, name));
            case "EventLoop", "IoHandler" -> inConstructors(Hook.NEW_EVENT_LOOP, name);
            default -> inConstructors(Hook.NEW_TCP_CHANNEL, name);
        };
    }

    private static List<Patch> inConstructors(Hook hook, String name) {
        return List.of(Patch.before(
                "<init>(", code -> hook.emitCall(hook.emitLoad(code).loadConstant(name))));
    }

    // Each hook takes the name of the patched class.

    static boolean isAvailable(String patched, boolean truth) {
        return truth && !hides(patched);
    }

    static @Nullable Throwable unavailabilityCause(String patched, @Nullable Throwable truth) {
        return truth == null && hides(patched)
                ? new UnsupportedOperationException(
                        "Verbena's agent hides this transport, unless -D" + PREFER_NIO + "=false")
                : truth;
    }

    static void onEventLoop(String patched) {
        hidden.putIfAbsent(parse(patched).group("netty"), false);
    }

    static void onTcpChannel(String patched) {
        Notices.once("sockets on " + describe(parse(patched))
                + " stay on TCP, since the agent moves only NIO's; configure the program for NIO");
    }

    static void onDomainAddress(String patched) {
        String netty = parse(patched).group("netty");
        if (hidden.computeIfAbsent(netty, _ -> false)) {
            Notices.once("the program uses a Unix domain socket of Netty (" + netty
                    + "), and was told that no native transport is available; if that socket fails, set -D"
                    + PREFER_NIO + "=false");
        }
    }

    private static boolean hides(String patched) {
        if (isAskedByTheTransport(patched)) {
            return false;
        }
        Matcher parts = parse(patched);
        boolean hides = hidden.computeIfAbsent(
                parts.group("netty"),
                _ -> SelectorProviders.isOurs() && !"false".equalsIgnoreCase(System.getProperty(PREFER_NIO)));
        if (hides) {
            Notices.once(describe(parts) + " is reported as unavailable, so that the program takes NIO, which can be"
                    + " moved; -D" + PREFER_NIO + "=false keeps it");
        }
        return hides;
    }

    /** The transport's own classes need the truth to work. */
    private static boolean isAskedByTheTransport(String patched) {
        String itsPackage = patched.substring(0, patched.lastIndexOf('.') + 1);
        return StackWalker.getInstance()
                .walk(frames -> frames.map(StackWalker.StackFrame::getClassName)
                        .dropWhile(name -> !name.equals(patched))
                        .skip(1)
                        .findFirst())
                .filter(caller -> caller.startsWith(itsPackage))
                .isPresent();
    }

    private static Matcher parse(String patched) {
        Matcher parts = PATCHED.matcher(patched);
        if (!parts.matches()) {
            throw new IllegalArgumentException(patched);
        }
        return parts;
    }

    private static String describe(Matcher parts) {
        return "Netty's " + parts.group("transport").replace("uring", "io_uring") + " (" + parts.group("netty") + ")";
    }
}
