package dev.verbena;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Values for some {@link Attribute}s of a queue pair. Immutable. */
public final class Attributes {
    private static final Attributes NONE = new Attributes(Map.of());

    private final Map<Attribute<?>, Object> values;

    private Attributes(Map<Attribute<?>, Object> values) {
        this.values = values;
    }

    public static Attributes none() {
        return NONE;
    }

    public static <T> Attributes of(Attribute<T> attribute, T value) {
        return NONE.with(attribute, value);
    }

    public <T> Attributes with(Attribute<T> attribute, T value) {
        Map<Attribute<?>, Object> more = new LinkedHashMap<>(values);
        more.put(attribute, attribute.checked(value));
        return new Attributes(Collections.unmodifiableMap(more));
    }

    public <T> Optional<T> get(Attribute<T> attribute) {
        return Optional.ofNullable(values.get(attribute)).map(attribute::checked);
    }

    /** Returns the attributes that have a value. */
    public Set<Attribute<?>> names() {
        return values.keySet();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Attributes that && values.equals(that.values);
    }

    @Override
    public int hashCode() {
        return values.hashCode();
    }

    @Override
    public String toString() {
        return values.toString();
    }
}
