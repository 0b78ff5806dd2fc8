package dev.verbena.cli.report;

import dev.verbena.cli.support.Output;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Takes what would identify a host or its user out of text that is to be sent in. */
final class Redactor {
    private static final Pattern IPV4 = Pattern.compile("(?<![0-9])[0-9]{1,3}(\\.[0-9]{1,3}){3}");

    /** IPv6 addresses with their scope, GIDs, GUIDs and MAC addresses. */
    private static final Pattern HEX_GROUPS = Pattern.compile(
            "(?<!\\w)(?=[\\p{XDigit}:]*(::|(:\\p{XDigit}+){3}))[\\p{XDigit}:]*(\\p{XDigit}|::)(%[\\w.-]+)?");

    /** udev can name a device after its GUID or MAC address, as in {@code rocex0c42a1030012abcd}. */
    private static final Pattern NUMBER_IN_NAME = Pattern.compile("(?<=[a-z]x)\\p{XDigit}{12,16}");

    /** A folder's name may be a user's or a project's. Those of the kernel are not. */
    private static final Pattern FOLDERS = Pattern.compile("(?<![\\w/>])/(?!(?:dev|sys|proc|etc)/)(?:[^\\s/]+/)+");

    private final List<String> hosts;
    private final String user;

    Redactor(String host, String user) {
        this.hosts = Stream.of(host, host.replaceFirst("\\..*", "")).distinct().toList();
        this.user = user;
    }

    /** Looks no name up, since that would send a query. */
    static Redactor ofThisHost() {
        return new Redactor(
                KernelFiles.read(Path.of("/proc/sys/kernel/hostname"))
                        .orElse(System.getenv().getOrDefault("HOSTNAME", "")),
                System.getProperty("user.name", ""));
    }

    String redact(String text) {
        String plain = IPV4.matcher(Output.printable(text)).replaceAll("<address>");
        plain = HEX_GROUPS.matcher(plain).replaceAll("<address>");
        return redactNames(FOLDERS.matcher(plain).replaceAll("<folder>/"));
    }

    /** For versions, which can look like IPv4 addresses. */
    String redactNames(String text) {
        String plain = NUMBER_IN_NAME.matcher(Output.printable(text)).replaceAll("<address>");
        for (String host : hosts) {
            plain = replaceWord(plain, host, "<host>");
        }
        return replaceWord(plain, user, "<user>");
    }

    private static String replaceWord(String text, String word, String replacement) {
        return word.isEmpty()
                ? text
                : text.replaceAll("(?i)(?<![\\p{Alnum}<])" + Pattern.quote(word) + "(?!\\p{Alnum})", replacement);
    }
}
