package dev.verbena.system.observing;

import static dev.verbena.system.observing.World.IWARP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import javax.management.Attribute;
import javax.management.AttributeNotFoundException;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class JmxTest {
    private final MBeanServer beans = ManagementFactory.getPlatformMBeanServer();
    private final World world = new World();

    @AfterEach
    void close() {
        world.close();
    }

    @Test
    void thereAreNoBeansUnlessAskedFor() throws JMException, RdmaException {
        try (Pair _ = new Pair(world, world.client(IWARP), world.server(IWARP))) {
            assertThat(named("*")).isEmpty();
        }
    }

    @Test
    void beansComeAndGoWithWhatTheyShow() throws JMException, RdmaException {
        Device client = world.client(IWARP.withJmx());
        Device server = world.server(IWARP.withJmx());
        assertThat(named("type=Device,device=iwarp0,instance=*")).hasSize(2);
        try (Pair pair = new Pair(world, client, server)) {
            assertThat(named("type=QueuePair,device=iwarp0,instance=*,number=" + pair.client.number()))
                    .hasSize(2);
        }
        assertThat(named("type=QueuePair,*")).isEmpty();

        Pair leftOpen = new Pair(world, client, server);
        server.close();
        assertThat(named("*")).hasSize(2);
        client.close();
        assertThat(leftOpen.client.isClosed()).isTrue();
        assertThat(named("*")).isEmpty();
    }

    @Test
    void attributesAreTheCountersAsTheyAreNow() throws JMException, RdmaException {
        Device client = world.client(IWARP.withJmx());
        Device server = world.server(IWARP);
        Pair pair = new Pair(world, client, server);
        ObjectName device = named("type=Device,*").iterator().next();
        ObjectName queuePair = named("type=QueuePair,*").iterator().next();
        assertThat(beans.getAttribute(device, "send.bytes")).isEqualTo(0L);

        Region message = client.defaultDomain().allocate(42);
        pair.server.receiveQueue().receive(0, server.defaultDomain().allocate(42), 0, 42);
        pair.client.sendQueue().send(0, message, 0, 42);
        pair.run();
        pair.pollAll();
        assertThat(beans.getAttribute(device, "send.bytes")).isEqualTo(42L);
        assertThat(attributesOf(device)).isEqualTo(client.counters());
        assertThat(attributesOf(queuePair)).isEqualTo(pair.client.counters());
        assertThat(beans.getMBeanInfo(queuePair).getDescription()).contains("192.0.2.1:7471");
    }

    @Test
    void countersCannotBeSetOrInvented() throws JMException, RdmaException {
        world.client(IWARP.withJmx());
        ObjectName device = named("type=Device,*").iterator().next();
        assertThatThrownBy(() -> beans.setAttribute(device, new Attribute("send.bytes", 1L)))
                .isInstanceOf(AttributeNotFoundException.class);
        assertThatThrownBy(() -> beans.getAttribute(device, "send.byte"))
                .isInstanceOf(AttributeNotFoundException.class)
                .hasMessageContaining("send.byte");
    }

    private Set<ObjectName> named(String keys) throws JMException {
        return beans.queryNames(new ObjectName("dev.verbena:" + keys), null);
    }

    private Map<String, Long> attributesOf(ObjectName bean) throws JMException {
        String[] names = Arrays.stream(beans.getMBeanInfo(bean).getAttributes())
                .map(MBeanAttributeInfo::getName)
                .toArray(String[]::new);
        return beans.getAttributes(bean, names).asList().stream()
                .collect(Collectors.toMap(Attribute::getName, attribute -> (Long) attribute.getValue()));
    }
}
