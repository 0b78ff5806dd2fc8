package dev.verbena.benchmarks;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.StringWriter;
import java.util.HashMap;
import java.util.Map;

/** The numbers of a one-line JSON object, which is how {@code verbena perf} and the probes report. */
record Figures(Map<String, Double> values) {
    private static final JsonFactory JSON = new JsonFactory();

    static Figures parse(String line) throws IOException {
        Map<String, Double> values = new HashMap<>();
        try (JsonParser parser = JSON.createParser(line)) {
            for (JsonToken token; (token = parser.nextToken()) != null; ) {
                if (token.isNumeric()) {
                    values.put(parser.currentName(), parser.getDoubleValue());
                }
            }
        }
        return new Figures(values);
    }

    static void print(Map<String, Number> values) throws IOException {
        StringWriter line = new StringWriter();
        try (JsonGenerator json = JSON.createGenerator(line)) {
            json.writeStartObject();
            for (var entry : values.entrySet()) {
                json.writeNumberField(entry.getKey(), entry.getValue().doubleValue());
            }
        }
        IO.println(line);
    }

    double get(String name) throws IOException {
        Double value = values.get(name);
        if (value == null) {
            throw new IOException("a result lacks '" + name + "'; it has " + values);
        }
        return value;
    }
}
