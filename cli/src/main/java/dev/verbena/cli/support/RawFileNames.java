package dev.verbena.cli.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileName;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Collectors;

/**
 * Carries file names as bytes, which the JDK loses where they are not valid in the locale's encoding. In an argument,
 * such a byte is kept as the unpaired surrogate U+DC00 plus its value. A {@link Path} can hold any bytes, but takes them
 * only from a URI.
 */
public final class RawFileNames {
    private static final Charset LOCALE = Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"), UTF_8);
    private static final char UNDECODABLE = '\uFFFD';
    private static final int ESCAPE = 0xDC00;

    private RawFileNames() {}

    /** Returns the arguments of {@code main}, with the bytes that the JVM could not decode read again from Linux. */
    public static String[] restore(String[] arguments) {
        if (Arrays.stream(arguments).noneMatch(RawFileNames::hasLostBytes)) {
            return arguments;
        }
        String[] raw;
        try {
            raw = Files.readString(Path.of("/proc/self/cmdline"), ISO_8859_1).split("\0", -1);
        } catch (IOException notLinux) {
            return arguments;
        }
        // The last NUL leaves an empty string behind it.
        int first = raw.length - 1 - arguments.length;
        String[] restored = arguments.clone();
        for (int index = 0; first >= 0 && index < arguments.length; index++) {
            byte[] bytes = raw[first + index].getBytes(ISO_8859_1);
            if (hasLostBytes(arguments[index]) && new String(bytes, LOCALE).equals(arguments[index])) {
                restored[index] = escape(bytes);
            }
        }
        return restored;
    }

    /** Returns whether the JVM may have replaced some bytes of a text. */
    static boolean hasLostBytes(String text) {
        return text.indexOf(UNDECODABLE) >= 0;
    }

    /** Returns the argument that stands for some bytes in any locale. */
    public static String escape(byte[] bytes) {
        StringBuilder text = new StringBuilder();
        for (byte one : bytes) {
            text.append((char) (one < 0 ? ESCAPE + Byte.toUnsignedInt(one) : one));
        }
        return text.toString();
    }

    /** Returns the bytes of an argument. What the locale cannot encode becomes UTF-8. */
    public static byte[] bytesOf(String argument) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        Charset encoding = LOCALE.newEncoder().canEncode(argument) ? LOCALE : UTF_8;
        argument.codePoints().forEach(one -> {
            if ((one & ~0xFF) == ESCAPE) {
                bytes.write(one);
            } else {
                bytes.writeBytes(Character.toString(one).getBytes(encoding));
            }
        });
        return bytes.toByteArray();
    }

    /** Returns the path that an argument names. */
    public static Path path(String argument) throws IOException {
        Path path = LOCALE.newEncoder().canEncode(argument) ? Path.of(argument) : pathOf(bytesOf(argument));
        // The JDK resolves a relative path against its own spelling of the working directory.
        return !path.isAbsolute() && hasLostBytes(System.getProperty("user.dir", ""))
                ? Path.of("/proc/self/cwd").toRealPath().resolve(path)
                : path;
    }

    /** Returns the relative path that is just this name. */
    public static Path path(FileName name) {
        return pathOf(name.toBytes());
    }

    private static Path pathOf(byte[] bytes) {
        Path path = Path.of(bytes[0] == '/' ? "/" : "");
        for (String name : new String(bytes, ISO_8859_1).split("/", -1)) {
            if (!name.isEmpty()) {
                String encoded = HexFormat.of().withPrefix("%").formatHex(name.getBytes(ISO_8859_1));
                path = path.resolve(Path.of(URI.create("file:///" + encoded)).getFileName());
            }
        }
        return path;
    }

    /** Returns the last name in the path of a file. */
    public static FileName nameOf(Path file) {
        String whole = new String(SystemCall.bytesOf(file), ISO_8859_1);
        return FileName.of(whole.substring(whole.lastIndexOf('/') + 1).getBytes(ISO_8859_1));
    }

    /** Spells an argument for a message, as {@link FileName#toString} does. */
    public static String describe(String argument) {
        return Arrays.stream(argument.split("/", -1))
                .map(name -> FileName.isValid(bytesOf(name))
                        ? FileName.of(bytesOf(name)).toString()
                        : name)
                .collect(Collectors.joining("/"));
    }
}
