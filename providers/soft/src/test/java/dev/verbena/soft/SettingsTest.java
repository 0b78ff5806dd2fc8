package dev.verbena.soft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.DeviceOptions;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsTest {
    @Test
    void anAbsentSettingHasItsFallback() {
        Settings settings = settings("other.key", "ignored");
        assertThat(settings.flag("key", true)).isTrue();
        assertThat(settings.number("key", 5, 1, 9)).isEqualTo(5);
        assertThat(settings.millis("key", 250)).hasMillis(250);
        assertThat(settings.choice("key", Colour.GREEN)).isEqualTo(Colour.GREEN);
        assertThat(settings.choices("key", Colour.class)).containsExactly(Colour.values());
    }

    @Test
    void caseAndSurroundingSpaceDoNotMatter() {
        assertThat(valued(" TRUE ").flag("key", false)).isTrue();
        assertThat(valued(" 9").number("key", 5, 1, 9)).isEqualTo(9);
        assertThat(valued("Red").choice("key", Colour.GREEN)).isEqualTo(Colour.RED);
        assertThat(valued("blue, RED").choices("key", Colour.class)).containsExactly(Colour.RED, Colour.BLUE);
        assertThat(valued("None").choices("key", Colour.class)).isEmpty();
    }

    @Test
    void anUnknownKeyIsRefusedWithThoseThatExist() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> settings("demo.kye", "1"))
                .withMessage("unknown setting 'demo.kye'; choose from: demo.another, demo.key");
    }

    @Test
    void aLongerPrefixIsSomebodyElses() {
        assertThat(settings("demos.key", "true").flag("key", false)).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "0", "10", "-1", "1.5", "five", "4294967301", "99999999999999999999"})
    void aBadNumberIsRefusedWithItsRange(String value) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> valued(value).number("key", 5, 1, 9))
                .withMessage("setting demo.key must be a whole number from 1 to 9, not '" + value + "'");
    }

    @Test
    void aBadFlagOrNoTimeAtAllIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> valued("yes").flag("key", false))
                .withMessageContainingAll("demo.key", "true or false", "'yes'");
        assertThatIllegalArgumentException().isThrownBy(() -> valued("0").millis("key", 1));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "pink", "red,", "red,none"})
    void aBadListIsRefusedWithTheChoices(String value) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> valued(value).choices("key", Colour.class))
                .withMessageContainingAll("demo.key", "red, green, blue");
    }

    private static Settings valued(String value) {
        return settings("demo.key", value);
    }

    private static Settings settings(String key, String value) {
        return new Settings(DeviceOptions.of("demo").withSetting(key, value), "demo", Set.of("key", "another"));
    }

    private enum Colour {
        RED,
        GREEN,
        BLUE
    }
}
