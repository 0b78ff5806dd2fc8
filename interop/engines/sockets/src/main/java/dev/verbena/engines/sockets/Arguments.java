package dev.verbena.engines.sockets;

import java.net.InetSocketAddress;

/** The system properties that all the programs take. */
public final class Arguments {
    /** Where the server listens. */
    public static final String HOST = System.getProperty("host", "127.0.0.1");

    /** A server picks a free port if this is 0. */
    public static final int PORT = Integer.getInteger("port", 0);

    public static final int CONNECTIONS = Integer.getInteger("connections", 1);

    /** The length of a message. */
    public static final int BYTES = Integer.getInteger("bytes", 64);

    /** From connecting to the start of the steady state. */
    public static final int WARM_UP_SECONDS = Integer.getInteger("warmUp", Meter.FIRST_SECONDS);

    /** How long the steady state is measured. */
    public static final int SECONDS = Integer.getInteger("seconds", 1);

    private Arguments() {}

    public static InetSocketAddress server() {
        return new InetSocketAddress(HOST, PORT);
    }
}
