package dev.verbena.sdp.stream;

import java.net.Socket;
import java.net.SocketException;

/** The options of a stream's socket, which are asked for only when they matter. */
public record StreamOptions(Socket keeper) {
    boolean keepsAlive() {
        try {
            return keeper.getKeepAlive();
        } catch (SocketException closed) {
            return false;
        }
    }

    /** Returns -1 if it is off. */
    public int linger() {
        try {
            return keeper.getSoLinger();
        } catch (SocketException closed) {
            return -1;
        }
    }
}
