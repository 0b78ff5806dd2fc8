package dev.verbena.sdp.agent;

import dev.verbena.sdp.jdk.Notices;
import java.lang.classfile.Opcode;
import java.lang.classfile.TypeKind;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.ArrayList;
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
    private static final String FILE_CHANNEL = "sun/nio/ch/FileChannelImpl";
    private static final String HOLDER = SelectorProviders.HOLDER.replace('.', '/');

    /** The JDK's classes are patched here and now, and never while the program is in the middle of loading one. */
    static void install(Instrumentation instrumentation) {
        List<Class<?>> classes = new ArrayList<>();
        for (String name : List.of(SOCKET, SERVER_SOCKET, FILE_CHANNEL)) {
            try {
                classes.add(Class.forName(name.replace('/', '.'), false, null));
            } catch (ClassNotFoundException e) {
                Notices.once("the agent cannot patch " + e.getMessage() + ", which this JDK lacks");
            }
        }
        try {
            instrumentation.addTransformer(new ClassPatcher(), true);
            instrumentation.retransformClasses(classes.toArray(new Class<?>[0]));
        } catch (UnmodifiableClassException | UnsupportedOperationException | LinkageError e) {
            Notices.once("the agent cannot patch this JDK's classes: " + e);
        }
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
            case FILE_CHANNEL -> {
                return patch(name, loader, bytes, List.of(transferTo()), "FileChannel.transferTo is slow");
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

    /**
     * The JDK calls this method once it has checked the arguments, cut the count to the file's size, and found that {@code sendfile} cannot
     * reach the target. A result that is not negative is that of the transfer.
     */
    private static Patch transferTo() {
        return Patch.before("transferToTrustedChannel(JJLjava/nio/channels/WritableByteChannel;)J", code -> {
            int moved = code.allocateLocal(TypeKind.LONG);
            Hook.TRANSFER_TO
                    .emitLoad(code)
                    .aload(code.receiverSlot())
                    .lload(code.parameterSlot(0))
                    .lload(code.parameterSlot(1))
                    .aload(code.parameterSlot(2));
            Hook.TRANSFER_TO
                    .emitCall(code)
                    .lstore(moved)
                    .lload(moved)
                    .lconst_0()
                    .lcmp()
                    .ifThen(Opcode.IFGE, taken -> taken.lload(moved).lreturn());
        });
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
