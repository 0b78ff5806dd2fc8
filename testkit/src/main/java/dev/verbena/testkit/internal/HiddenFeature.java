package dev.verbena.testkit.internal;

import dev.verbena.Capabilities;
import dev.verbena.DeviceInfo;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.soft.SoftProvider;
import dev.verbena.spi.DeviceDriver;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Makes a software device deny one of its features, to test the code that runs on an adapter which lacks it. */
public final class HiddenFeature {
    private final Feature hidden;

    private HiddenFeature(Feature hidden) {
        this.hidden = hidden;
    }

    public static SoftProvider hide(Feature feature, String provider) throws RdmaException {
        return new HiddenFeature(feature).wrap(SoftProvider.class, (SoftProvider) FaultSwitch.installed(provider));
    }

    private <T> T wrap(Class<T> type, T inner) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (_, method, arguments) -> {
                    try {
                        return change(method.invoke(inner, arguments));
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    }
                }));
    }

    private @Nullable Object change(@Nullable Object result) {
        if (result instanceof DeviceDriver driver) {
            return wrap(DeviceDriver.class, driver);
        }
        if (!(result instanceof DeviceInfo info)) {
            return result;
        }
        Set<Feature> features = EnumSet.allOf(Feature.class);
        features.removeIf(feature -> feature == hidden || !info.capabilities().supports(feature));
        Map<Limit, Long> limits =
                Arrays.stream(Limit.values()).collect(Collectors.toMap(limit -> limit, info.capabilities()::limit));
        return new DeviceInfo(
                info.provider(), info.name(), info.transport(), new Capabilities(info.name(), features, limits));
    }
}
