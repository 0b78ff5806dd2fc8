package dev.verbena.sdp.agent;

import static java.lang.constant.ConstantDescs.CD_Class;
import static java.lang.constant.ConstantDescs.CD_Enum;
import static java.lang.constant.ConstantDescs.CD_MethodHandle;
import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_String;
import static java.lang.constant.ConstantDescs.CD_boolean;
import static java.lang.invoke.MethodType.methodType;

import dev.verbena.sdp.jdk.TransferTarget;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.util.function.Supplier;

/**
 * The agent's methods that patched classes call. Such a class may be of any loader, module or class file version, so it cannot name a class
 * of ours. It finds one of these constants through the system class loader instead, and gets a method handle from that.
 */
@SuppressWarnings("ImmutableEnumChecker") // A method handle is immutable.
enum Hook implements Supplier<MethodHandle> {
    SET_SOCKET_FACTORY(SocketImplFactories.class, "withdraw", methodType(void.class)),
    TRANSFER_TO(
            TransferTarget.class,
            "transfer",
            methodType(long.class, FileChannel.class, long.class, long.class, WritableByteChannel.class)),
    IS_AVAILABLE(NativeTransports.class, "isAvailable", methodType(boolean.class, String.class, boolean.class)),
    UNAVAILABILITY_CAUSE(
            NativeTransports.class, "unavailabilityCause", methodType(Throwable.class, String.class, Throwable.class)),
    NEW_EVENT_LOOP(NativeTransports.class, "onEventLoop", methodType(void.class, String.class)),
    NEW_TCP_CHANNEL(NativeTransports.class, "onTcpChannel", methodType(void.class, String.class)),
    NEW_DOMAIN_ADDRESS(NativeTransports.class, "onDomainAddress", methodType(void.class, String.class));

    private static final ClassDesc CD_CLASS_LOADER = ClassDesc.of("java.lang.ClassLoader");
    private static final ClassDesc CD_SUPPLIER = ClassDesc.of("java.util.function.Supplier");

    private final MethodHandle target;

    Hook(Class<?> owner, String name, MethodType type) {
        try {
            target = MethodHandles.lookup().findStatic(owner, name, type);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.getMessage(), e);
        }
    }

    @Override
    public MethodHandle get() {
        return target;
    }

    /** Emits the code that pushes this hook. The arguments are to follow, and then {@link #emitCall}. */
    CodeBuilder emitLoad(CodeBuilder code) {
        return code.loadConstant(Hook.class.getName())
                .iconst_1()
                .invokestatic(CD_CLASS_LOADER, "getSystemClassLoader", MethodTypeDesc.of(CD_CLASS_LOADER))
                .invokestatic(CD_Class, "forName", MethodTypeDesc.of(CD_Class, CD_String, CD_boolean, CD_CLASS_LOADER))
                .loadConstant(name())
                .invokestatic(CD_Enum, "valueOf", MethodTypeDesc.of(CD_Enum, CD_Class, CD_String))
                .checkcast(CD_SUPPLIER)
                .invokeinterface(CD_SUPPLIER, "get", MethodTypeDesc.of(CD_Object))
                .checkcast(CD_MethodHandle);
    }

    CodeBuilder emitCall(CodeBuilder code) {
        return code.invokevirtual(
                CD_MethodHandle,
                "invokeExact",
                MethodTypeDesc.ofDescriptor(target.type().descriptorString()));
    }
}
