package dev.verbena.sdp.jdk;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import org.junit.jupiter.api.Test;

class NoticesTest {
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private final Notices notices = new Notices(out);

    @Test
    void eachTextIsOneLineOnce() {
        notices.print("two\nlines");
        notices.print("another");
        notices.print("two\nlines");
        assertThat(out.toString(US_ASCII).lines()).containsExactly("verbena: two?lines", "verbena: another");
    }

    @Test
    void aFloodEndsWithALineThatSaysSo() {
        for (int number = 1; number <= 3 * Notices.MAX_LINES; number++) {
            notices.print("number " + number);
        }
        assertThat(out.toString(US_ASCII).lines())
                .hasSize(Notices.MAX_LINES + 1)
                .endsWith("verbena: number 100", "verbena: further notices are left out, after 100");
    }
}
