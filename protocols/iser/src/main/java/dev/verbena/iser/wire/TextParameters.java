package dev.verbena.iser.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The keys and values of a login or a text request (RFC 7143, 6.1). */
public final class TextParameters {
    /** The most that is collected from PDUs which continue one another. */
    public static final int MAX_BYTES = 64 * 1024;

    /** The range of the keys that give a length in bytes. */
    public static final int LEAST_LENGTH = 512;

    public static final int MOST_LENGTH = (1 << 24) - 1;

    private static final Pattern KEY = Pattern.compile("[A-Za-z0-9.+@_#-]{1,63}");
    private static final Pattern NUMBER = Pattern.compile("(\\d{1,10})|0[xX](\\p{XDigit}{1,8})");
    private static final int MAX_BINARY = 1024;

    private final List<Map.Entry<String, String>> pairs = new ArrayList<>();
    private final Map<String, String> firstValues = new HashMap<>();

    public static TextParameters parse(byte[] bytes) throws ProtocolException {
        TextParameters text = new TextParameters();
        for (String pair : new String(bytes, UTF_8).split("\0", -1)) {
            int equals = pair.indexOf('=');
            if (equals > 0 && KEY.matcher(pair.substring(0, equals)).matches()) {
                text.add(pair.substring(0, equals), pair.substring(equals + 1));
            } else if (!pair.isEmpty()) {
                throw new ProtocolException("its text has something that is no key with a value");
            }
        }
        return text;
    }

    /** Adds a PDU's data to that of the ones before it, and returns whether the next continues it. */
    public static boolean collect(Pdu pdu, ByteArrayOutputStream into) throws ProtocolException {
        if (into.size() + pdu.dataLength() > MAX_BYTES) {
            throw new ProtocolException("its text is longer than " + MAX_BYTES + " bytes");
        }
        into.writeBytes(pdu.data.toArray(JAVA_BYTE));
        return pdu.has(Pdu.CONTINUES);
    }

    public TextParameters addAll(TextParameters more) {
        more.pairs.forEach(pair -> add(pair.getKey(), pair.getValue()));
        return this;
    }

    public TextParameters add(String key, Object value) {
        pairs.add(Map.entry(key, value.toString()));
        firstValues.putIfAbsent(key, value.toString());
        return this;
    }

    public TextParameters addBinary(String key, byte[] value) {
        return add(key, "0x" + HexFormat.of().formatHex(value));
    }

    public List<Map.Entry<String, String>> pairs() {
        return pairs;
    }

    public boolean has(String key) {
        return firstValues.containsKey(key);
    }

    public String get(String key, String usual) {
        return firstValues.getOrDefault(key, usual);
    }

    /** Returns a length in bytes, or the usual one if the key is missing or its value is no length. */
    public int length(String key, int usual) {
        return number(get(key, ""), LEAST_LENGTH, MOST_LENGTH).orElse(usual);
    }

    /** Returns the first value of a list that is supported, or Reject (RFC 7143, 6.2.1). */
    public static String choose(String offer, List<String> supported) {
        return Arrays.stream(offer.split(",", -1))
                .filter(supported::contains)
                .findFirst()
                .orElse("Reject");
    }

    public Optional<String> find(String key) {
        return Optional.ofNullable(firstValues.get(key));
    }

    public String get(String key) throws ProtocolException {
        return find(key).orElseThrow(() -> new ProtocolException("the key " + key + " is missing"));
    }

    /** Returns a number that lies in a range, or nothing. */
    public static OptionalInt number(String value, int least, int most) {
        Matcher digits = NUMBER.matcher(value);
        long number = !digits.matches()
                ? -1
                : digits.group(1) != null ? Long.parseLong(value) : Long.parseLong(digits.group(2), 16);
        return number < least || number > most ? OptionalInt.empty() : OptionalInt.of((int) number);
    }

    public byte[] getBinary(String key) throws ProtocolException {
        String value = get(key);
        try {
            String digits = value.substring(Math.min(2, value.length()));
            byte[] bytes = value.regionMatches(true, 0, "0x", 0, 2)
                    ? HexFormat.of().parseHex("0".repeat(digits.length() % 2) + digits)
                    : value.regionMatches(true, 0, "0b", 0, 2)
                            ? Base64.getDecoder().decode(digits)
                            : new byte[0];
            if (bytes.length > 0 && bytes.length <= MAX_BINARY) {
                return bytes;
            }
        } catch (IllegalArgumentException e) {
            // It is refused below.
        }
        throw new ProtocolException(
                "the key " + key + " is not 1 to " + MAX_BINARY + " bytes in hexadecimal or base 64");
    }

    public byte[] toBytes() {
        return pairs.stream()
                .map(pair -> pair.getKey() + '=' + pair.getValue() + '\0')
                .collect(Collectors.joining())
                .getBytes(UTF_8);
    }
}
