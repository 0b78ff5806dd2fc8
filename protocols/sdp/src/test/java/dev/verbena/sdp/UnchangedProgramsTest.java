package dev.verbena.sdp;

import static dev.verbena.sdp.Jvm.EXPORT;
import static dev.verbena.sdp.Jvm.PROVIDER;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Moves {@link Programs} over from outside, in a JVM of their own. */
class UnchangedProgramsTest {
    private static final String LOOPBACK = "-Dverbena.sdp.rules=bind 127.0.0.1 *; connect 127.0.0.0/8 1024-*";

    @TempDir
    static Path folder;

    private static String agent;
    private static String keyStore;

    @BeforeAll
    static void makeAnAgentAndAKey() throws Exception {
        agent = Jvm.agent(folder);
        keyStore = folder.resolve("keys").toString();
        Jvm.run(
                folder,
                "keytool",
                List.of(
                        "-genkeypair",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=test",
                        "-storepass",
                        "password",
                        "-keystore",
                        keyStore));
    }

    private static List<String> programs(List<String> flags, String... names) throws Exception {
        return Jvm.run(folder, "java", Jvm.arguments(flags, Programs.class, names));
    }

    private static void assertCarried(List<String> lines, int programs) {
        assertThat(lines)
                .hasSize(programs)
                .allSatisfy(line -> assertThat(Long.parseLong(line)).isGreaterThanOrEqualTo(2L * Programs.DATA.length));
    }

    @ParameterizedTest
    @ValueSource(strings = {"provider=iwarp", "provider=roce", "soft.sockets=nio"})
    void theAgentMovesHttpTlsAndNetty(String setting) throws Exception {
        assertCarried(programs(List.of(agent, LOOPBACK, "-Dverbena." + setting), "http", keyStore, "netty", "hook"), 5);
    }

    @Test
    void otherAddressesKeepTcp() throws Exception {
        assertThat(programs(
                        List.of(agent, "-Dverbena.sdp.rules=connect 192.0.2.0/24 *; bind * 1-9"),
                        "http",
                        keyStore,
                        "netty",
                        "socket"))
                .containsExactly("0", "0", "0", "0");
    }

    /** Each line is a way to make a socket, what it has reached, and whether SDP has carried it. */
    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aSocketThatWouldUseAProxyDoesAndStaysOnTcp(String provider) throws Exception {
        List<String> flags = List.of(agent, LOOPBACK, "-Dverbena.provider=" + provider);
        assertThat(Jvm.run(folder, "java", Jvm.arguments(flags, ProxyProgram.class)))
                .containsExactly(
                        "nothing set: the server, by SDP",
                        "new Socket(SOCKS): the proxy, by TCP",
                        "new Socket(HTTP): the proxy, by TCP",
                        "socksProxyHost: the proxy, by TCP",
                        "socksProxyHost, unresolved: the proxy, by TCP",
                        "socksProxyHost, NO_PROXY: the server, by SDP",
                        "socksProxyHost, a channel: the server, by SDP",
                        "socksNonProxyHosts: the server, by SDP",
                        "ProxySelector: the proxy, by TCP");
    }

    @Test
    void thePropertyAloneMovesChannels() throws Exception {
        assertCarried(programs(List.of(PROVIDER, EXPORT, LOOPBACK), "http", "netty"), 2);
    }

    @Test
    void aMissingFlagOrRuleIsNamed() throws Exception {
        assertThat(programs(List.of(PROVIDER, LOOPBACK), "http")).anyMatch(line -> line.contains(EXPORT));
        assertThat(programs(List.of(PROVIDER, EXPORT), "http")).anyMatch(line -> line.contains("-Dverbena.sdp.rules="));
    }
}
