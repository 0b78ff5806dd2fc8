package dev.verbena.iser.server;

import dev.verbena.iser.wire.Pdu;

/** A session's ExpCmdSN, MaxCmdSN and StatSN, and its command window (RFC 7143, 4.2.2). */
final class SequenceNumbers {
    static final int WINDOW = 64;

    private int expCmdSn;
    private int maxCmdSn;
    private int statSn;

    void begin(int firstCommand, int firstStatus) {
        expCmdSn = firstCommand;
        maxCmdSn = firstCommand + WINDOW - 1;
        statSn = firstStatus;
    }

    boolean isInWindow(int command) {
        return command - expCmdSn >= 0 && maxCmdSn - command >= 0;
    }

    boolean isNext(int command) {
        return command == expCmdSn && isInWindow(command);
    }

    void onTaken() {
        expCmdSn++;
    }

    /** A rejected command does not count as received (RFC 7143, 7.3). */
    void onRejected() {
        expCmdSn--;
    }

    /** Makes room for another command. */
    void onFinished() {
        maxCmdSn++;
    }

    Pdu stamp(Pdu pdu, boolean isStatus) {
        return stampWindow(pdu).set(Pdu.Field.STATUS_NUMBER, isStatus ? statSn++ : statSn);
    }

    Pdu stampWindow(Pdu pdu) {
        return pdu.set(Pdu.Field.EXPECTED_COMMAND, expCmdSn).set(Pdu.Field.MAX_COMMAND, maxCmdSn);
    }
}
