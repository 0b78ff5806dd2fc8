package dev.verbena.sdp.agent;

import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.CD_Throwable;
import static java.lang.constant.ConstantDescs.CD_boolean;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.sdp.SdpSelectorProvider;
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.nio.channels.spi.SelectorProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Patches stand-ins for the classes that this machine cannot run, or that a later JDK may have. */
class PatchTest {
    private static byte[] transform(ClassLoader loader, String name, byte[] bytes) {
        return new ClassPatcher().transform(loader, name.replace('.', '/'), null, null, bytes);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "java.net.Socket",
                "java.net.ServerSocket",
                "sun.nio.ch.FileChannelImpl",
                "a.netty.channel.epoll.Epoll"
            })
    void aClassThatDiffersStaysAsItIs(String name) {
        assertThat(transform(null, name, ClassFile.of().build(ClassDesc.of(name), _ -> {})))
                .isNull();
        assertThat(transform(null, name, new byte[] {1, 2, 3})).isNull();
    }

    /** The class has the version of Netty 4.1's, and a loader that cannot see the agent. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "b.io.netty.channel.kqueue.KQueue",
                "c.io.netty.channel.uring.IoUring",
                "d.io.netty.incubator.channel.uring.IOUring",
                "org.apache.hadoop.shaded.io.netty.channel.epoll.Epoll"
            })
    void eachNativeTransportIsHiddenUnderAnyPrefix(String name) throws Exception {
        byte[] available = ClassFile.of()
                .build(
                        ClassDesc.of(name),
                        type -> type.withVersion(50, 0)
                                .withFlags(ACC_PUBLIC)
                                .withMethodBody(
                                        "isAvailable",
                                        MethodTypeDesc.of(CD_boolean),
                                        ACC_PUBLIC | ACC_STATIC,
                                        code -> code.iconst_1().ireturn())
                                .withMethodBody(
                                        "unavailabilityCause",
                                        MethodTypeDesc.of(CD_Throwable),
                                        ACC_PUBLIC | ACC_STATIC,
                                        code -> code.aconst_null().areturn()));
        Class<?> patched = new ClassLoader(null) {
            @Override
            protected Class<?> findClass(String wanted) {
                byte[] bytes = transform(this, wanted, available);
                return defineClass(wanted, bytes, 0, bytes.length);
            }
        }.loadClass(name);
        // The JDK chooses its provider first, so that the property reaches only the agent.
        var _ = SelectorProvider.provider();
        System.setProperty(SelectorProvider.class.getName(), SdpSelectorProvider.class.getName());
        try {
            assertThat(patched.getMethod("isAvailable").invoke(null)).isEqualTo(false);
            assertThat((Throwable) patched.getMethod("unavailabilityCause").invoke(null))
                    .hasMessageContaining("-Dverbena.sdp.preferNio=false");
        } finally {
            System.clearProperty(SelectorProvider.class.getName());
        }
    }
}
