package dev.verbena.iser.server;

import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import java.io.IOException;

/** Moves a command's data in the way of one transport (RFC 5047). It is called under its session's lock, and does not wait. */
interface Mover {
    Link link();

    /** Returns whether a command says enough for its data to be moved. */
    boolean canServe(Task task);

    /** Sends the first bytes of a task's buffer, and then its response. */
    void respond(Task task, int length, Pdu response, Terms terms, Numbers numbers, Runnable whenSent);

    /**
     * Asks for some of what a task still lacks.
     *
     * @param whenFetched runs if the data has come by itself, and not in PDUs
     */
    void solicit(Task task, Terms terms, Numbers numbers, Runnable whenFetched);

    /** Runs on the connection's own thread. */
    interface Opener {
        Mover open() throws IOException;
    }
}
