package dev.verbena.examples;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Listener;
import java.io.IOException;
import java.io.Serial;
import java.net.InetSocketAddress;
import java.nio.file.FileSystemException;

/** The command-line chores of the examples. There is nothing about RDMA to learn here. */
final class Program {
    private Program() {}

    /** Turns a failure into one line, and the exit status 1 or, for wrong usage, 2. */
    static void run(String usage, Body body) {
        try {
            body.run();
        } catch (WrongUsage e) {
            exit(2, e.getMessage() + "; usage: " + usage);
        } catch (FileSystemException e) {
            // Its message is often just the path.
            exit(1, e.getClass().getSimpleName() + ": " + e.getMessage() + "; check the path and its permissions");
        } catch (IOException e) {
            exit(1, String.valueOf(e.getMessage()));
        }
    }

    /** Returns the first argument and the number of those that follow, such as {@code serve/2}. */
    static String verb(String[] args) {
        return args.length == 0 ? "" : args[0] + '/' + (args.length - 1);
    }

    static InetSocketAddress address(String host, String port) {
        try {
            return new InetSocketAddress(host, Integer.parseInt(port));
        } catch (IllegalArgumentException e) {
            throw new WrongUsage("the port must be a number from 0 to 65535, not '" + port + "'");
        }
    }

    static int number(String what, String text) {
        try {
            return Integer.parseInt(text);
        } catch (NumberFormatException e) {
            throw new WrongUsage("the " + what + " must be a number, not '" + text + "'");
        }
    }

    static Listener listen(Device device, String host, String port) throws IOException {
        return announce(device.listen(address(host, port)));
    }

    static Listener announce(Listener listener) {
        System.err.println("listening on " + Addresses.format(listener.localAddress()));
        return listener;
    }

    private static void exit(int status, String message) {
        System.err.println(message);
        System.exit(status);
    }

    interface Body {
        void run() throws IOException;
    }

    static final class WrongUsage extends RuntimeException {
        @Serial
        private static final long serialVersionUID = 1;

        WrongUsage(String message) {
            super(message);
        }
    }
}
