package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Engine.KAFKA;
import static dev.verbena.benchmarks.Engine.NETTY;
import static dev.verbena.benchmarks.Engine.SOCKETS;

import java.io.IOException;
import java.nio.file.Path;

/** An unchanged program, and the ratio to TCP on NIO that it should reach under the agent. A target of 0 is none. */
enum AgentLine {
    SELECTOR_1("`Selector`, 64 bytes, 1 connection (round trips/s)", SOCKETS, 1.5, 0.7),
    SELECTOR_32("`Selector`, 64 bytes, 32 connections (round trips/s)", SOCKETS, 1.5, 0.7),
    NETTY_64("Netty, 64 bytes, 32 connections (round trips/s)", NETTY, 1.3, 0.7),
    NETTY_1M("Netty, 1 MiB, 32 connections (round trips/s)", NETTY, 1.3, 0.7),
    GRPC("gRPC, unary, 64 bytes, 1 caller (calls/s)", Engine.GRPC, 1.3, 0),
    SOCKET("Blocking `Socket`, 64 bytes (round trips/s)", SOCKETS, 0, 0.7),
    CONNECT("Connect, one echo, close (1/s)", SOCKETS, 0, 0),
    KAFKA_PRODUCER("Kafka producer, 512 bytes (records/s)", KAFKA, 1, 0),
    KAFKA_CONSUMER("Kafka consumer, 512 bytes (records/s)", KAFKA, 1, 0),
    SPARK("Spark, shuffles of 128 MiB (MiB/s)", Engine.SPARK, 1, 0),
    MEMORY("Idle sockets", SOCKETS, 0, 0);

    final String title;
    final Engine engine;
    final double target;
    final double wireTarget;

    AgentLine(String title, Engine engine, double target, double wireTarget) {
        this.title = title;
        this.engine = engine;
        this.target = target;
        this.wireTarget = wireTarget;
    }

    boolean has(AgentColumn column) {
        return column != AgentColumn.EPOLL || (engine != SOCKETS && engine != KAFKA);
    }

    /** Returns the client's report, with the rates {@code first} and {@code steady}. */
    Figures run(AgentColumn column, int warmUp, int seconds) throws IOException {
        try (Scratch scratch = new Scratch()) {
            Run run = new Run(engine, column, scratch.path, warmUp, seconds);
            return column.verify(
                    switch (this) {
                        case SELECTOR_1 -> run.echo("SelectorEcho", "client", "");
                        case SELECTOR_32 -> run.echo("SelectorEcho", "client", "-Dconnections=32");
                        case NETTY_64 -> run.echo("NettyEcho", "client", "-Dconnections=32");
                        case NETTY_1M -> run.echo("NettyEcho", "client", "-Dconnections=32 -Dbytes=1048576");
                        case GRPC -> run.echo("GrpcEcho", "client", "");
                        case SOCKET -> run.echo("BlockingEcho", "client", "");
                        case CONNECT -> run.echo("BlockingEcho", "reconnect", "");
                        case KAFKA_PRODUCER -> run.kafka("time-producer");
                        case KAFKA_CONSUMER -> run.kafka("time-consumer", "400000");
                        case SPARK -> run.spark();
                        case MEMORY -> throw new IllegalStateException("memory has no rate");
                    });
        }
    }

    private record Run(Engine engine, AgentColumn column, Path folder, int warmUp, int seconds) {
        Figures echo(String program, String role, String options) throws IOException {
            try (Child server = engine.start(column, folder, options, program, "server")) {
                return client(options + " -Dport=" + server.awaitPort(), program, role);
            }
        }

        Figures kafka(String... arguments) throws IOException {
            try (Child broker = engine.start(column, folder, "", "Broker", "broker")) {
                return client("-Dbytes=512 -Dport=" + broker.awaitPort(), "Clients", arguments);
            }
        }

        /** By default, executors on one host would read each other's files, and send nothing. */
        Figures spark() throws IOException {
            try (Child launcher = engine.start(AgentColumn.EPOLL, folder, "", "ModuleOptions")) {
                return client(
                        launcher.awaitLine(line -> line.startsWith("-"), 0)
                                + " -Dspark.master=local-cluster[2,1,1024] -Dspark.ui.enabled=false"
                                + " -Dspark.shuffle.readHostLocalDisk=false",
                        "Driver",
                        "time",
                        "128");
            }
        }

        private Figures client(String options, String program, String... arguments) throws IOException {
            String timed = options + " -DwarmUp=" + warmUp + " -Dseconds=" + seconds;
            try (Child client = engine.start(column, folder, timed, program, arguments)) {
                return client.awaitFigures(warmUp + seconds);
            }
        }
    }
}
