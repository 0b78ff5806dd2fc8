package dev.verbena.engines.sockets;

import com.sun.net.httpserver.SimpleFileServer;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.Map;

/** {@code serve FOLDER} is the JDK's file server, and {@code get NAME FILE} its HTTP client. */
final class Web {
    private Web() {}

    static void main(String[] args) throws IOException, InterruptedException {
        if (args[0].equals("serve")) {
            var server = SimpleFileServer.createFileServer(
                    Arguments.server(), Path.of(args[1]), SimpleFileServer.OutputLevel.INFO);
            server.start();
            Report.listening(server.getAddress().getPort());
            return;
        }
        URI uri = URI.create("http://" + Arguments.HOST + ':' + Arguments.PORT + '/' + args[1]);
        try (HttpClient client = HttpClient.newHttpClient()) {
            long start = System.nanoTime();
            int status = client.send(
                            HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofFile(Path.of(args[2])))
                    .statusCode();
            Report.print(Map.of("status", status, "millis", (System.nanoTime() - start) / 1_000_000));
        }
    }
}
