package dev.verbena;

import dev.verbena.internal.Log;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Supplier;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.ObjectName;
import javax.management.ReflectionException;

/** Shows counters through JMX, each as a read-only attribute. */
final class CountersBean implements DynamicMBean {
    private final Supplier<Map<String, Long>> counters;
    private final Supplier<String> description;

    private CountersBean(Supplier<Map<String, Long>> counters, Supplier<String> description) {
        this.counters = counters;
        this.description = description;
    }

    /** Registers a bean with the platform's server, and returns what unregisters it. A failure is only logged. */
    static Runnable register(String name, Supplier<Map<String, Long>> counters, Supplier<String> description) {
        try {
            ObjectName objectName = new ObjectName(name);
            ManagementFactory.getPlatformMBeanServer()
                    .registerMBean(new CountersBean(counters, description), objectName);
            return () -> unregister(objectName);
        } catch (JMException e) {
            Log.warn("cannot register " + name + " with JMX", e);
            return () -> {};
        }
    }

    static String quote(String value) {
        return value.matches("[\\w.-]+") ? value : ObjectName.quote(value);
    }

    private static void unregister(ObjectName name) {
        try {
            ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
        } catch (JMException e) {
            Log.warn("cannot unregister " + name + " from JMX", e);
        }
    }

    @Override
    public Object getAttribute(String name) throws AttributeNotFoundException {
        Long value = counters.get().get(name);
        if (value == null) {
            throw new AttributeNotFoundException("there is no counter named " + name);
        }
        return value;
    }

    @Override
    public AttributeList getAttributes(String[] names) {
        Map<String, Long> now = counters.get();
        AttributeList found = new AttributeList();
        Arrays.stream(names).filter(now::containsKey).forEach(name -> found.add(new Attribute(name, now.get(name))));
        return found;
    }

    @Override
    public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
        throw new AttributeNotFoundException("counters are read-only");
    }

    @Override
    public AttributeList setAttributes(AttributeList attributes) {
        return new AttributeList();
    }

    @Override
    public Object invoke(String operation, Object[] arguments, String[] signature) throws ReflectionException {
        throw new ReflectionException(new NoSuchMethodException(operation));
    }

    @Override
    public MBeanInfo getMBeanInfo() {
        MBeanAttributeInfo[] attributes = counters.get().keySet().stream()
                .map(name -> new MBeanAttributeInfo(name, "long", name, true, false, false))
                .toArray(MBeanAttributeInfo[]::new);
        return new MBeanInfo(CountersBean.class.getName(), description.get(), attributes, null, null, null);
    }
}
