package dev.verbena.benchmarks;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** How an unchanged program is run. The columns differ only in JVM options. */
enum AgentColumn {
    AGENT("Agent"),
    WIRE("Agent without shared memory"),
    NIO("TCP on NIO"),
    EPOLL("TCP on epoll");

    final String title;

    AgentColumn(String title) {
        this.title = title;
    }

    /** Returns the value of {@code JAVA_TOOL_OPTIONS}, which Spark's executors inherit. */
    String options() throws IOException {
        return switch (this) {
            case AGENT ->
                "\"-javaagent:" + agent() + "\" \"-Dverbena.sdp.rules=bind * *; connect * *\" " + Child.USER_OPTIONS;
            case WIRE -> AGENT.options() + ' ' + Child.WIRE;
            case NIO -> "-Dio.netty.transport.noNative=true -Dio.grpc.netty.shaded.io.netty.transport.noNative=true";
            case EPOLL -> "";
        };
    }

    /** Throws unless a program's counters show that its traffic took this column's path. */
    Figures verify(Figures report) throws IOException {
        boolean holds = switch (this) {
            case AGENT, WIRE -> isMoved(report);
            case NIO -> report.get("epoll") == 0;
            case EPOLL -> report.get("epoll") > 0;
        };
        if (!holds) {
            throw new IOException("the traffic did not take the path '" + title + "': " + report.values());
        }
        return report;
    }

    private boolean isMoved(Figures report) throws IOException {
        if (report.values().getOrDefault("bytes_received", 0.0) == 0) {
            return false;
        }
        double moved = report.get("connections_made") + report.get("connections_accepted");
        double expected = this == AGENT ? moved : 0;
        return report.values().getOrDefault("connections_left_on_tcp", 0.0) == 0
                && report.values().getOrDefault("connections_in_shared_memory", 0.0) == expected;
    }

    private static Path agent() throws IOException {
        try (DirectoryStream<Path> jars =
                Files.newDirectoryStream(Engine.ROOT.resolve("cli/target/lib"), "verbena-sdp-*.jar")) {
            return jars.iterator().next();
        }
    }
}
