package dev.verbena.cli.support;

import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.MathContext;

/** Results go to standard output, and all else to standard error, a line at a time. Thread-safe. */
public final class Output {
    public static final String ERROR_PREFIX = "verbena: ";

    private static final MathContext SIGNIFICANT_DIGITS = new MathContext(6);

    private final PrintWriter out;
    private final PrintWriter err;

    public Output(PrintWriter out, PrintWriter err) {
        this.out = out;
        this.err = err;
    }

    public void result(String line) throws IOException {
        out.println(line);
        if (out.checkError()) {
            throw new IOException("cannot write to standard output; check the pipe or the disk");
        }
    }

    /** Prints one JSON object as a result. */
    public void json(Fields fields) throws IOException {
        result(toJson(fields));
    }

    /** Returns one JSON object, in one line of ASCII. */
    public static String toJson(Fields fields) {
        StringWriter line = new StringWriter();
        try (JsonGenerator json = new JsonFactoryBuilder()
                .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
                .build()
                .createGenerator(line)) {
            json.writeStartObject();
            fields.writeTo(json);
            json.writeEndObject();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return line.toString();
    }

    /** Writes a measured number without an exponent, which shell scripts cannot read. */
    public static void writeMeasure(JsonGenerator json, String name, double value) throws IOException {
        json.writeFieldName(name);
        json.writeNumber(BigDecimal.valueOf(value).round(SIGNIFICANT_DIGITS).toPlainString());
    }

    /** Logs one line, whatever the text holds. */
    public void log(String text) {
        err.println(printable(text));
        err.flush();
    }

    /** Replaces the terminal's current line. */
    public void redraw(String line) {
        err.print("\r" + line + "\033[K");
        err.flush();
    }

    /** Returns an output whose results go to standard error too. */
    public Output toStandardError() {
        return new Output(err, err);
    }

    public static String printable(String line) {
        return line.replaceAll("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]", " ");
    }

    public void error(String text) {
        log(ERROR_PREFIX + text);
    }

    public interface Fields {
        void writeTo(JsonGenerator json) throws IOException;
    }
}
