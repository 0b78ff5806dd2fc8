package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How a command ended. */
public record Outcome(int status, List<String> out, List<String> err) {
    /** Asserts success without a word on standard error, and returns the results. */
    public List<String> results() {
        assertThat(err).isEmpty();
        assertThat(status).isZero();
        return out;
    }

    /** Returns whether a line is an error, or a warning or an error in a server's log. */
    public static boolean isComplaint(String line) {
        return line.matches("(verbena:|\\S+Z (WARN|ERROR)) .*");
    }

    /** Parses each result as an object. Values are keyed by their path, such as {@code devices/0/name}. */
    public List<Map<String, String>> json() throws IOException {
        List<Map<String, String>> objects = new ArrayList<>();
        for (String line : results()) {
            Map<String, String> values = new HashMap<>();
            try (JsonParser parser = new JsonFactory().createParser(line)) {
                for (JsonToken token; (token = parser.nextToken()) != null; ) {
                    if (token.isScalarValue()) {
                        values.put(
                                parser.getParsingContext()
                                        .pathAsPointer()
                                        .toString()
                                        .substring(1),
                                parser.getText());
                    }
                }
            }
            objects.add(values);
        }
        return objects;
    }

    /** Asserts a status, no results and exactly one line of error, and returns that. */
    public String error(int expectedStatus) {
        assertThat(err).hasSize(1);
        assertThat(err.getFirst()).startsWith("verbena: ").doesNotContain("Exception", "internal error");
        assertThat(out).isEmpty();
        assertThat(status).as(err.getFirst()).isEqualTo(expectedStatus);
        return err.getFirst();
    }
}
