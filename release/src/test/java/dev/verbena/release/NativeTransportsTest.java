package dev.verbena.release;

import static dev.verbena.release.AgentRun.AGENT;
import static dev.verbena.release.AgentRun.RULES;

import dev.verbena.release.programs.GrpcProgram;
import dev.verbena.release.programs.NettyProgram;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs programs that would take Netty's epoll, under the packaged agent. */
@EnabledOnOs(value = OS.LINUX, architectures = "amd64")
class NativeTransportsTest {
    private static final String HIDDEN = "Netty's epoll (io.netty) is reported as unavailable";
    private static final String ON_TCP = "sockets on Netty's epoll (io.netty) stay on TCP";
    private static final String UNIX = "Unix domain socket";
    private static final String KEEP = "-Dverbena.sdp.preferNio=false";

    @TempDir
    Path folder;

    private AgentRun run(List<String> flags, Class<?> main, String... steps) throws Exception {
        String withoutVerbena = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(entry -> entry.matches(".*(/test-classes|/(io|com/google)/.*\\.jar)"))
                .collect(Collectors.joining(File.pathSeparator));
        List<String> common = List.of(
                AGENT,
                RULES,
                // Netty would warn of its own use of Unsafe, and on a machine that has only loopback.
                "--sun-misc-unsafe-memory-access=allow",
                "-Dio.netty.machineId=02:00:00:00:00:01",
                "-Dio.grpc.netty.shaded.io.netty.machineId=02:00:00:00:00:01",
                "-cp",
                withoutVerbena,
                main.getName());
        return AgentRun.java(
                folder,
                Stream.of(flags, common, List.of(steps)).flatMap(List::stream).toArray(String[]::new));
    }

    @Test
    void aProgramThatAsksIsLedToNioWhileEpollStillWorks() throws Exception {
        run(List.of(), NettyProgram.class, "asks", "cause", "epoll", "asks")
                .printed("asks 42 moved", "cause 42 moved", "epoll 42 not moved", "asks 42 moved")
                .saidOnce(HIDDEN)
                .saidOnce(ON_TCP)
                .neverSaid(UNIX);
    }

    @Test
    void aProgramThatUsesEpollBeforeItAsksIsToldTheTruth() throws Exception {
        run(List.of(), NettyProgram.class, "epoll", "asks")
                .printed("epoll 42 not moved", "asks 42 not moved")
                .saidOnce(ON_TCP)
                .neverSaid(HIDDEN);
    }

    @Test
    void unixDomainSocketsWorkAndGetANoticeOnceEpollIsHidden() throws Exception {
        run(List.of(), NettyProgram.class, "unix").printed("unix 42 not moved").neverSaid("Netty");
        run(List.of(), NettyProgram.class, "asks", "unix")
                .printed("asks 42 moved", "unix 42 not moved")
                .saidOnce(UNIX)
                .neverSaid(ON_TCP);
    }

    @Test
    void defaultGrpcIsMovedUnlessTheUserKeepsEpoll() throws Exception {
        run(List.of(), GrpcProgram.class)
                .printed("grpc 42 moved")
                .saidOnce("(io.grpc.netty.shaded.io.netty) is reported");
        run(List.of(KEEP), GrpcProgram.class)
                .printed("grpc 42 not moved")
                .saidOnce("(io.grpc.netty.shaded.io.netty) stay on TCP");
    }
}
