package dev.verbena.release;

import static dev.verbena.release.Checkout.ROOT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the docs' whole programs, compiles their fragments, and follows their links. */
class DocsTest {
    private static final Pattern SAMPLE = Pattern.compile("(?s)```java\n(.*?)```(?:\\s*It prints `([^`]*)`)?");
    private static final Pattern LINK = Pattern.compile("]\\(([\\w./-]*)(?:#([\\w-]+))?\\)");

    /** What a fragment may take for granted. */
    private static final String SURROUNDINGS = """
            import module java.base;
            import static dev.verbena.QueuePairState.*;
            import static org.junit.jupiter.api.Assertions.*;
            import dev.verbena.*;
            import dev.verbena.ipoib.*;
            import dev.verbena.iser.*;
            import dev.verbena.nfs.*;
            import dev.verbena.sdp.*;
            import dev.verbena.testkit.*;
            import org.junit.jupiter.api.*;
            class Sample {
                Device device; Connection peer; InetSocketAddress server; ProtectionDomain domain; SendQueue sends; CompletionQueue completions;
                Region data, header, body, copy; RemoteRegion remote; MemorySegment reply, message, buffer; byte[] request; long seed;
                Task poller; CompletionHandler handler; void consume(MemorySegment bytes) {}
                %s
            }""";

    private static List<Path> pages() throws IOException {
        try (Stream<Path> docs = Files.list(ROOT.resolve("docs"))) {
            return Stream.concat(
                            Stream.of(ROOT.resolve("README.md")),
                            docs.filter(file -> file.toString().endsWith(".md")).sorted())
                    .toList();
        }
    }

    static List<Named<MatchResult>> samples() throws IOException {
        List<Named<MatchResult>> samples = new ArrayList<>();
        for (Path page : pages()) {
            SAMPLE.matcher(Files.readString(page))
                    .results()
                    .forEach(sample -> samples.add(Named.of(page.getFileName().toString(), sample)));
        }
        return samples;
    }

    @ParameterizedTest
    @MethodSource("samples")
    void aSampleWorks(MatchResult sample, @TempDir Path folder) throws Exception {
        String code = sample.group(1);
        String classes = System.getProperty("java.class.path");
        Path file = folder.resolve("Sample.java");
        if (code.contains("void main(")) {
            Files.writeString(file, code);
            assertThat(Checkout.run(
                                    folder,
                                    Checkout.JAVA,
                                    "-XX:TieredStopAtLevel=1",
                                    "-Dverbena.guard=true",
                                    "-cp",
                                    classes,
                                    file.toString())
                            .strip())
                    .isEqualTo(sample.group(2));
            return;
        }
        Files.writeString(
                file,
                SURROUNDINGS.replace(
                        "%s", code.startsWith("@") ? code : "void run() throws Exception {\n" + code + '}'));
        ByteArrayOutputStream errors = new ByteArrayOutputStream();
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(null, null, errors, "-proc:none", "-cp", classes, file.toString()))
                .as(() -> errors.toString(UTF_8))
                .isZero();
    }

    @Test
    void everyLinkLeadsSomewhereAndTheReadmeToEveryPage() throws IOException {
        for (Path page : pages()) {
            for (MatchResult link :
                    LINK.matcher(Files.readString(page)).results().toList()) {
                Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
                assertThat(target).as("%s in %s", link.group(), page).exists();
                if (link.group(2) != null) {
                    assertThat(Files.readAllLines(target))
                            .as("%s in %s", link.group(), page)
                            .anyMatch(line -> line.startsWith("#")
                                    && line.toLowerCase(Locale.ROOT)
                                            .replaceAll("^#+ |[^\\w -]", "")
                                            .replace(' ', '-')
                                            .equals(link.group(2)));
                }
            }
            assertThat("docs/README.md" + Files.readString(ROOT.resolve("README.md")))
                    .contains("docs/" + page.getFileName());
        }
    }
}
