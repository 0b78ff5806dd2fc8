package dev.verbena.cli.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.TypeConversionException;

/**
 * A URL such as {@code nfs://HOST:PORT/PATH}, as it was typed. Any character may stand as it is, apart from %.
 *
 * @param scheme in lower case
 * @param path its parts, with each {@code %NN} decoded, and without those that are empty
 */
public record ServerUrl(String scheme, HostAndPort server, List<byte[]> path, boolean endsInSlash) {
    private static final Pattern ESCAPE = Pattern.compile("%(\\p{XDigit}{2})?");

    /**
     * Parses it.
     *
     * @param form how one is written, for the error message
     */
    public static ServerUrl parse(String text, String form, String... schemes) {
        String[] halves = text.split("://", 2);
        String scheme = halves[0].toLowerCase(Locale.ROOT);
        String[] parts =
                halves.length == 2 && List.of(schemes).contains(scheme) ? halves[1].split("/", -1) : new String[] {""};
        // "host:/path" is how mount writes it.
        String host = parts[0].replaceFirst("(?<!:):$", "");
        if (host.isEmpty() || host.startsWith(":") || host.matches("\\d+")) {
            throw new TypeConversionException("'" + text + "' is not a URL of the form " + form);
        }
        List<byte[]> path = Arrays.stream(parts)
                .skip(1)
                .filter(part -> !part.isEmpty())
                .map(ServerUrl::decode)
                .toList();
        return new ServerUrl(scheme, HostAndPort.parse(host), path, text.endsWith("/"));
    }

    private static byte[] decode(String part) {
        if (RawFileNames.hasLostBytes(part)) {
            throw new TypeConversionException(
                    "'" + part + "' is not in this locale's encoding; write its bytes as %NN");
        }
        return ESCAPE.matcher(new String(RawFileNames.bytesOf(part), ISO_8859_1))
                .replaceAll(escape -> {
                    if (escape.group(1) == null) {
                        throw new TypeConversionException(
                                "'" + part + "' has a % without two hexadecimal digits; write a % as %25");
                    }
                    return Matcher.quoteReplacement(Character.toString(HexFormat.fromHexDigits(escape.group(1))));
                })
                .getBytes(ISO_8859_1);
    }
}
