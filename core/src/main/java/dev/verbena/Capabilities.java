package dev.verbena;

import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a device can do, and how much of it. Immutable. */
public final class Capabilities {
    private final String device;
    private final EnumSet<Feature> features = EnumSet.noneOf(Feature.class);
    private final EnumMap<Limit, Long> limits = new EnumMap<>(Limit.class);

    /** For providers. A limit that is left out is 0. */
    public Capabilities(String device, Set<Feature> features, Map<Limit, Long> limits) {
        this.device = device;
        this.features.addAll(features);
        this.limits.putAll(limits);
    }

    public boolean supports(Feature feature) {
        return features.contains(feature);
    }

    public Set<Feature> features() {
        return Collections.unmodifiableSet(features);
    }

    public long limit(Limit limit) {
        return limits.getOrDefault(limit, 0L);
    }

    /** Throws {@link UnsupportedFeatureException} unless the device has a feature. */
    public void require(Feature feature) {
        if (!supports(feature)) {
            throw new UnsupportedFeatureException(device, feature);
        }
    }

    /** Throws {@link LimitExceededException}, with a remedy in its message, if a number is above the device's limit. */
    public void requireWithin(Limit limit, long requested, String remedy) {
        if (requested > limit(limit)) {
            throw new LimitExceededException(limit, requested, limit(limit), "device " + device, remedy);
        }
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Capabilities that
                && device.equals(that.device)
                && features.equals(that.features)
                && limits.equals(that.limits);
    }

    @Override
    public int hashCode() {
        return Objects.hash(device, features, limits);
    }

    @Override
    public String toString() {
        return features + " " + limits;
    }
}
