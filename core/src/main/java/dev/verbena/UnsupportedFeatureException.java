package dev.verbena;

import java.io.Serial;

/** A call needed a {@link Feature} that the device lacks. */
public final class UnsupportedFeatureException extends UnsupportedOperationException {
    @Serial
    private static final long serialVersionUID = 1;

    private final Feature feature;

    UnsupportedFeatureException(String device, Feature feature) {
        this(feature, "device " + device + " does not support " + feature + "; ask device.capabilities() first");
    }

    UnsupportedFeatureException(Feature feature, String message) {
        super(message);
        this.feature = feature;
    }

    public Feature feature() {
        return feature;
    }
}
