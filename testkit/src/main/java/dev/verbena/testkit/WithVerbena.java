package dev.verbena.testkit;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Gives each JUnit test two devices of its own, and fails it on any guard report or leak. A test method, and its
 * {@code BeforeEach} and {@code AfterEach} methods, may take a {@code Pair<Connection>}, a {@code Pair<QueuePairEnd>} and the
 * {@link Testbed}.
 *
 * <pre>{@code
 * @Test
 * @WithVerbena(faults = "delay=5ms,loss=1%")
 * void echoes(Pair<Connection> pair) throws IOException {
 *     pair.client().send(message);
 *     assertEquals(message.byteSize(), pair.server().receive(buffer));
 * }
 * }</pre>
 *
 * <p>The nearest annotation counts as a whole: the method's, else its class's, else an enclosing class's.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
@ExtendWith(VerbenaExtension.class)
@SuppressWarnings("exports") // JUnit makes the extension by reflection, so it need not be public.
public @interface WithVerbena {
    /** The provider. By default it is that of {@link dev.verbena.DeviceOptions#defaults}. */
    String provider() default "";

    /** Whether to run on a {@link Simulation}, or on the provider's real network. */
    boolean simulated() default true;

    boolean guard() default true;

    /** Faults for both devices, as for {@link Testbed#setFaults}. They begin with the test method, once its pair is up. */
    String faults() default "";

    /** Settings for both devices, each like {@code iwarp.crc=true}. */
    String[] settings() default {};

    /** The client's IP address. By default it is 192.0.2.1 in a simulation, and else the loopback address. */
    String clientAddress() default "";

    /** The server's IP address. By default it is 192.0.2.2 in a simulation, and else the loopback address. */
    String serverAddress() default "";
}
