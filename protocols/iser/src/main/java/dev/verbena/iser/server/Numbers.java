package dev.verbena.iser.server;

import dev.verbena.iser.wire.Pdu;

/** The numbers of a session's commands and statuses, and the window that they make (RFC 7143, 4.2.2). */
final class Numbers {
    static final int WINDOW = 64;

    private int expected;
    private int highest;
    private int nextStatus;

    void begin(int firstCommand, int firstStatus) {
        expected = firstCommand;
        highest = firstCommand + WINDOW - 1;
        nextStatus = firstStatus;
    }

    boolean isInWindow(int command) {
        return command - expected >= 0 && highest - command >= 0;
    }

    boolean isNext(int command) {
        return command == expected && isInWindow(command);
    }

    void onTaken() {
        expected++;
    }

    /** A rejected command does not count as received (RFC 7143, 7.3). */
    void onRejected() {
        expected--;
    }

    /** Makes room for another command. */
    void onFinished() {
        highest++;
    }

    Pdu stamp(Pdu pdu, boolean isStatus) {
        return stampWindow(pdu).set(Pdu.Field.STATUS_NUMBER, isStatus ? nextStatus++ : nextStatus);
    }

    Pdu stampWindow(Pdu pdu) {
        return pdu.set(Pdu.Field.EXPECTED_COMMAND, expected).set(Pdu.Field.MAX_COMMAND, highest);
    }
}
