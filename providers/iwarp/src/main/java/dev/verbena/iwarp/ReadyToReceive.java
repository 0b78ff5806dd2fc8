package dev.verbena.iwarp;

/**
 * The RTR message: the zero-length message by which an initiator signals that it is ready (RFC 6581, 9.2). The preferred type is
 * first.
 */
enum ReadyToReceive {
    WRITE(0x0000_8000, Rdmap.WRITE),
    READ(0x0000_4000, Rdmap.READ_REQUEST),
    SEND(0x4000_0000, Rdmap.SEND);

    /** Its bit in the word that also holds IRD and ORD. */
    final int flag;

    final int opcode;

    ReadyToReceive(int flag, int opcode) {
        this.flag = flag;
        this.opcode = opcode;
    }
}
