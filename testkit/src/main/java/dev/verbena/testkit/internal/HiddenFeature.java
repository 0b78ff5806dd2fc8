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
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Makes a software device deny one of its features, to test the code that runs on an adapter which lacks it. */
public final class HiddenFeature {
    private final Feature hidden;
    private final Consumer<String> onCall;

    private HiddenFeature(Feature hidden, Consumer<String> onCall) {
        this.hidden = hidden;
        this.onCall = onCall;
    }

    public static SoftProvider hide(Feature feature, String provider) throws RdmaException {
        return hide(feature, provider, _ -> {});
    }

    /** {@code onCall} gets the name of each method that is called on the provider or on a {@link DeviceDriver} of it, from any thread. */
    public static SoftProvider hide(Feature feature, String provider, Consumer<String> onCall) throws RdmaException {
        return new HiddenFeature(feature, onCall)
                .wrap(SoftProvider.class, (SoftProvider) FaultSwitch.installed(provider));
    }

    private <T> T wrap(Class<T> type, T inner) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (_, method, arguments) -> {
                    onCall.accept(method.getName());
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
