package dev.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Verbena;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;

/** Messages on a {@link Connection}: the server sends back whatever it receives. */
final class Echo {
    private Echo() {}

    static void serve(Listener listener) throws IOException {
        // The handler runs on a virtual thread for each client.
        listener.serve(peer -> {
            for (byte[] message; (message = peer.receive()) != null; ) {
                peer.send(message);
            }
        });
    }

    static String ask(Device device, InetSocketAddress server, String text) throws IOException {
        try (Connection peer = device.connect(server)) {
            peer.send(text.getBytes(UTF_8));
            byte[] reply = peer.receive();
            if (reply == null) {
                throw new EOFException("the server hung up");
            }
            return new String(reply, UTF_8);
        }
    }

    static void main(String[] args) {
        Program.run("Echo serve HOST PORT | Echo ask HOST PORT TEXT", () -> {
            try (Device device = Verbena.open()) {
                switch (Program.verb(args)) {
                    case "serve/2" -> serve(Program.listen(device, args[1], args[2]));
                    case "ask/3" -> IO.println(ask(device, Program.address(args[1], args[2]), args[3]));
                    default -> throw new Program.WrongUsage("unknown command, or wrong number of arguments");
                }
            }
        });
    }
}
