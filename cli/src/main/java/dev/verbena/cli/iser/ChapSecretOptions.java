package dev.verbena.cli.iser;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.cli.file.LocalFiles;
import dev.verbena.common.Log;
import dev.verbena.common.UserIds;
import dev.verbena.iser.ChapSecret;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.text.Normalizer;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** CHAP's names and secrets, from a file or the environment. An argument would show them to every user of the machine. */
final class ChapSecretOptions {
    private static final String PREFIX = "VERBENA_CHAP_";
    private static final List<String> KEYS = List.of("NAME", "SECRET", "TARGET_NAME", "TARGET_SECRET");
    private static final Pattern LINE = Pattern.compile(
            "(?i)(?:export\\s+)?(?:" + PREFIX + ")?(\\w+)\\s*=\\s*(?:(?:\"(.*?)\"|'(.*?)')(?:\\s+#.*)?|(.*))");
    private static final Pattern MAYBE_A_COMMENT = Pattern.compile("[\\s\\p{Z}](#|;|//)");

    /** Quotation marks, and the accents and primes that pass for them. */
    private static final String QUOTE = "[\"'`\\p{Pi}\\p{Pf}\u00B4\u02B9-\u02BD\u02DD\u02EE\u201A\u201E\u2032-\u2037"
            + "\u275B-\u275E\u2E42\u300C-\u300F\u301D-\u301F\uFF02\uFF07\uFF40]";

    /** A quote of any kind at the start or the end of a value is more likely a slip than a part of it. */
    private static final Pattern STRAY_QUOTE = Pattern.compile("^" + QUOTE + "|" + QUOTE + "$");

    /** What an editor does not show, or shows as a plain space. */
    private static final Pattern INVISIBLE = Pattern.compile("[\\p{Z}\\p{Cf}\\p{Cc}&&[^ ]]");

    /** What bytes that are not UTF-8 become, and what UTF-16 is full of. */
    private static final Pattern NOT_UTF_8 = Pattern.compile("[\uFFFD\\x00]");

    private static final int MAX_BYTES = 16_384;
    private static final int PASSING_SECRET_BYTES = 16;

    @Option(
            names = "--chap",
            paramLabel = "FILE",
            description =
                    "Use CHAP, with lines NAME=... and SECRET=... and, for the other direction, TARGET_NAME and TARGET_SECRET. "
                            + "Without it, these are taken from the environment, as " + PREFIX + "NAME and so on.")
    private @Nullable Path file;

    /** Returns options with whichever secrets there are. */
    <T> T apply(T plain, Function<ChapSecret, T> oneWay, BiFunction<ChapSecret, ChapSecret, T> bothWays)
            throws IOException {
        Map<String, Value> values = file != null
                ? read(file)
                : KEYS.stream()
                        .filter(key -> System.getenv(PREFIX + key) != null)
                        .collect(Collectors.toMap(
                                key -> key, key -> new Value(System.getenv(PREFIX + key), PREFIX + key)));
        try {
            if (file == null && values.isEmpty()) {
                return plain;
            }
            if (file == null && values.values().stream().anyMatch(value -> value.text.contains("\uFFFD"))) {
                throw new IllegalArgumentException("a value has bytes that this locale cannot read; use --chap FILE");
            }
            boolean both = values.keySet().stream().anyMatch(key -> key.startsWith("TARGET_"));
            T options = both
                    ? bothWays.apply(secret(values, ""), secret(values, "TARGET_"))
                    : oneWay.apply(secret(values, ""));
            if (file != null && isReadableByOthers(file)) {
                Log.warn("other users can read the CHAP secrets in " + file + "; run 'chmod 600' on it");
            }
            return options;
        } catch (IllegalArgumentException e) {
            throw new IOException(
                    "cannot use CHAP from " + (file == null ? "the environment" : file) + ": " + e.getMessage(), e);
        }
    }

    /** A group's right is in order if the file is not ours, since it is then how root hands the secrets to this user. */
    private static boolean isReadableByOthers(Path path) throws IOException {
        if (!path.getFileSystem().supportedFileAttributeViews().contains("unix")) {
            return false;
        }
        PosixFileAttributes found = Files.readAttributes(path, PosixFileAttributes.class);
        return found.isRegularFile()
                && (found.permissions().contains(PosixFilePermission.OTHERS_READ)
                        || (found.permissions().contains(PosixFilePermission.GROUP_READ)
                                && (int) Files.getAttribute(path, "unix:uid") == UserIds.own()));
    }

    private ChapSecret secret(Map<String, Value> values, String side) {
        Function<String, Value> value = key -> Optional.ofNullable(values.get(side + key))
                .orElseThrow(
                        () -> new IllegalArgumentException((file == null ? PREFIX : "") + side + key + " is missing"));
        Value name = value.apply("NAME");
        Value secret = value.apply("SECRET");
        // The name is first tried with a secret that is sure to pass, so that each failure has one place.
        name.use(text -> ChapSecret.of(text, new byte[PASSING_SECRET_BYTES]));
        return secret.use(text -> ChapSecret.of(name.text, text.getBytes(UTF_8)));
    }

    /** No error quotes a line, which may be a secret. */
    private static Map<String, Value> read(Path path) throws IOException {
        try (InputStream in = Files.newInputStream(path)) {
            Map<String, Value> values = new HashMap<>();
            int number = 0;
            for (String raw : decode(in.readNBytes(MAX_BYTES + 1)).lines().toList()) {
                number++;
                if (!raw.isBlank() && !raw.strip().startsWith("#")) {
                    parse(raw.strip(), number, values);
                }
            }
            return values;
        } catch (IOException e) {
            throw LocalFiles.failure("read", path.toString(), e);
        }
    }

    private static void parse(String text, int number, Map<String, Value> values) throws IOException {
        if (NOT_UTF_8.matcher(text).find()) {
            throw new IOException("line " + number + " is not UTF-8; save the file as that");
        }
        Matcher line = LINE.matcher(text);
        String key = line.matches() ? line.group(1).toUpperCase(Locale.ROOT) : "";
        if (!KEYS.contains(key) || values.containsKey(key)) {
            throw new IOException(
                    "line " + number + " is not KEY=VALUE, with each of " + String.join(", ", KEYS) + " at most once");
        }
        String value = line.group(line.group(2) != null ? 2 : line.group(3) != null ? 3 : 4);
        if (line.group(4) != null) {
            checkBareValue(value, number);
        } else {
            checkQuotedValue(value, line.group(2) != null ? "'" : "\"", number);
        }
        values.put(key, new Value(value, "line " + number));
    }

    private static void checkBareValue(String value, int line) throws IOException {
        String doubt = null;
        if (INVISIBLE.matcher(value).find()) {
            doubt = "the value has a no-break space or another invisible character; delete it, or";
        } else if (STRAY_QUOTE.matcher(value).find()) {
            doubt = "the value has a stray or curly quote, or text behind its closing quote; mend that, or";
        } else if (MAYBE_A_COMMENT.matcher(value).find()) {
            doubt = "the #, ; or // could start a comment or be part of the value;";
        } else if (!Normalizer.isNormalized(value, Normalizer.Form.NFC)) {
            // CHAP compares bytes, and the peer may have either form.
            doubt =
                    "the value has an accent as a separate character, or another unusual form of a letter; type it again, or";
        }
        if (doubt != null) {
            throw new IOException("in line " + line + ", " + doubt + " put the value in quotes");
        }
    }

    /** Only the ends are in doubt, and there the other kind of straight quote is taken as meant. */
    private static void checkQuotedValue(String value, String otherQuote, int line) throws IOException {
        if (value.isEmpty()) {
            return;
        }
        for (int end : List.of(value.codePointAt(0), value.codePointBefore(value.length()))) {
            String character = Character.toString(end);
            boolean isStrayQuote = !character.equals(otherQuote) && character.matches(QUOTE);
            if (isStrayQuote || INVISIBLE.matcher(character).matches()) {
                throw new IOException("in line " + line + ", the value starts or ends with "
                        + (isStrayQuote ? "a second or curly quote" : "a no-break space or another invisible character")
                        + " inside its quotes; delete it, or "
                        + (end == '"' || end == '\''
                                ? "put the value in quotes of the other kind"
                                : "give the values as " + PREFIX + "SECRET and so on, without --chap"));
            }
        }
    }

    private static String decode(byte[] bytes) throws IOException {
        if (bytes.length > MAX_BYTES) {
            throw new IOException("it is longer than " + MAX_BYTES + " bytes");
        }
        return new String(bytes, UTF_8).replaceFirst("^\uFEFF", "");
    }

    /** @param place its line or its variable */
    private record Value(String text, String place) {
        ChapSecret use(Function<String, ChapSecret> maker) {
            try {
                return maker.apply(text);
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException("in " + place + ", " + e.getMessage(), e);
            }
        }
    }
}
