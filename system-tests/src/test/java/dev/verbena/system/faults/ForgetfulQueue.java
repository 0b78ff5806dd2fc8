package dev.verbena.system.faults;

import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import dev.verbena.spi.WorkerDriver;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.function.BooleanSupplier;

/** A completion queue that loses one completion, once a condition holds. */
final class ForgetfulQueue implements CompletionQueueDriver {
    private final CompletionQueueDriver real;
    private final BooleanSupplier trigger;
    private boolean lostOne;

    private ForgetfulQueue(CompletionQueueDriver real, BooleanSupplier trigger) {
        this.real = real;
        this.trigger = trigger;
    }

    /** Returns the device with such queues. Its queue pairs still report to the real ones. */
    static DeviceDriver plantIn(DeviceDriver device, BooleanSupplier trigger) {
        return proxy(DeviceDriver.class, (_, method, arguments) -> switch (method.getName()) {
            case "worker" -> plantIn((WorkerDriver) method.invoke(device, arguments), trigger);
            case "createDomain" -> unwrapping(device.createDomain());
            default -> method.invoke(device, arguments);
        });
    }

    private static WorkerDriver plantIn(WorkerDriver worker, BooleanSupplier trigger) {
        return proxy(WorkerDriver.class, (_, method, arguments) -> {
            Object result = method.invoke(worker, arguments);
            return result instanceof CompletionQueueDriver queue ? new ForgetfulQueue(queue, trigger) : result;
        });
    }

    private static DomainDriver unwrapping(DomainDriver domain) {
        return proxy(
                DomainDriver.class,
                (_, method, arguments) -> arguments != null && arguments[0] instanceof QueuePairSetup setup
                        ? domain.createQueuePair(new QueuePairSetup(
                                setup.type(),
                                setup.sends(),
                                setup.inlineSize(),
                                setup.lengthErrors(),
                                setup.receives(),
                                setup.sharedReceives(),
                                ((ForgetfulQueue) setup.sendCompletions()).real,
                                ((ForgetfulQueue) setup.receiveCompletions()).real,
                                setup.events()))
                        : method.invoke(domain, arguments));
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
                    try {
                        return handler.invoke(self, method, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                }));
    }

    @Override
    public WorkRequest next() {
        if (!lostOne && trigger.getAsBoolean()) {
            lostOne = real.next() != null;
        }
        return real.next();
    }

    @Override
    public void refill(int wanted) {
        real.refill(wanted);
    }

    @Override
    public boolean hasCompletions() {
        return real.hasCompletions();
    }

    @Override
    public void arm(boolean solicitedOnly) {
        real.arm(solicitedOnly);
    }

    @Override
    public void close() {
        real.close();
    }
}
