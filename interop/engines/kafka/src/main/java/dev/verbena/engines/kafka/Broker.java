package dev.verbena.engines.kafka;

import dev.verbena.engines.sockets.Arguments;
import dev.verbena.engines.sockets.Report;
import java.io.IOException;
import java.io.Writer;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;

/** {@code FOLDER}: formats the folder and runs a one-node KRaft cluster there. It reports its counters when it is told to end. */
final class Broker {
    private Broker() {}

    static void main(String[] args) throws IOException {
        Path folder = Files.createDirectories(Path.of(args[0]));
        int port = Arguments.PORT == 0 ? freePort() : Arguments.PORT;
        Properties settings = settings(folder, port);
        Path file = folder.resolve("server.properties");
        try (Writer out = Files.newBufferedWriter(file)) {
            settings.store(out, null);
        }
        String[] format = {"format", "--cluster-id=" + Uuid.randomUuid(), "--config=" + file};
        if (StorageTool.execute(format, System.out) != 0) {
            throw new IOException("cannot format " + folder);
        }
        KafkaRaftServer server = new KafkaRaftServer(KafkaConfig.fromProps(settings), Time.SYSTEM);
        server.startup();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            server.shutdown();
            Report.print(Map.of());
        }));
        Report.listening(port);
        server.awaitShutdown();
    }

    /** Only what one node needs differs from the defaults. */
    private static Properties settings(Path folder, int port) throws IOException {
        String controller = Arguments.HOST + ':' + freePort();
        Properties settings = new Properties();
        settings.putAll(Map.of(
                "process.roles", "broker,controller",
                "node.id", "1",
                "controller.quorum.voters", "1@" + controller,
                "controller.listener.names", "CONTROLLER",
                "listeners", "PLAINTEXT://" + Arguments.HOST + ':' + port + ",CONTROLLER://" + controller,
                "log.dirs", folder.resolve("data").toString(),
                "offsets.topic.replication.factor", "1",
                "offsets.topic.num.partitions", "1",
                "group.initial.rebalance.delay.ms", "0"));
        return settings;
    }

    /** A broker tells its clients the port in its settings, so that cannot be 0. */
    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0)) {
            return socket.getLocalPort();
        }
    }
}
