package dev.verbena.sdp.agent;

import dev.verbena.sdp.jdk.Notices;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Sees each class as it is loaded, and patches a few of the JDK's and of Netty's. A class that is not as expected stays as it is, with a
 * notice. Thread-safe.
 *
 * <p>For any other class, {@link #transform} must load none itself, since that could be the very class that it was called for.
 */
final class ClassPatcher implements ClassFileTransformer {
    private static final String SOCKET = "java/net/Socket";
    private static final String SERVER_SOCKET = "java/net/ServerSocket";
    private static final String HOLDER = SelectorProviders.HOLDER.replace('.', '/');

    static void install(Instrumentation instrumentation) {
        try {
            Class<?>[] classes = {jdkClass(SOCKET), jdkClass(SERVER_SOCKET)};
            instrumentation.addTransformer(new ClassPatcher(), true);
            instrumentation.retransformClasses(classes);
        } catch (ClassNotFoundException | UnmodifiableClassException | UnsupportedOperationException | LinkageError e) {
            Notices.once("the agent cannot patch this JDK's classes: " + e);
        }
    }

    /** Does not initialize the class. */
    private static Class<?> jdkClass(String name) throws ClassNotFoundException {
        return Class.forName(name.replace('/', '.'), false, null);
    }

    @Override
    public byte @Nullable [] transform(
            @Nullable ClassLoader loader,
            @Nullable String name,
            @Nullable Class<?> redefined,
            @Nullable ProtectionDomain domain,
            byte[] bytes) {
        if (name == null) {
            return null;
        }
        switch (name) {
            case SOCKET, SERVER_SOCKET -> {
                String setter = name.equals(SOCKET) ? "setSocketImplFactory(" : "setSocketFactory(";
                return patch(
                        name,
                        loader,
                        bytes,
                        List.of(Patch.before(
                                setter,
                                code -> Hook.SET_SOCKET_FACTORY.emitCall(Hook.SET_SOCKET_FACTORY.emitLoad(code)))),
                        "the program cannot set its own SocketImplFactory");
            }
            case "sun/nio/ch/AsynchronousSocketChannelImpl", "sun/nio/ch/AsynchronousServerSocketChannelImpl" ->
                Notices.once("AsynchronousSocketChannel and its server stay on TCP, since the agent cannot move them");
            default -> {
                if (name.equals(HOLDER)) {
                    SelectorProviders.onChoice();
                } else if (name.contains("/channel/")) {
                    return patch(
                            name,
                            loader,
                            bytes,
                            NativeTransports.patchesFor(name),
                            "Netty's native transport may keep sockets on TCP");
                }
            }
        }
        return null;
    }

    /** Returns null to leave the class as it is. */
    private static byte @Nullable [] patch(
            String name, @Nullable ClassLoader loader, byte[] bytes, List<Patch> patches, String otherwise) {
        byte[] patched = bytes;
        try {
            for (Patch patch : patches) {
                patched = patch.applyTo(patched, loader);
            }
            return patches.isEmpty() ? null : patched;
        } catch (RuntimeException | LinkageError e) {
            Notices.once(
                    otherwise + ", since the agent cannot patch " + name.replace('/', '.') + ": " + e.getMessage());
            return null;
        }
    }
}
