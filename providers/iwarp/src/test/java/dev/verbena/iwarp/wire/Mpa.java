package dev.verbena.iwarp.wire;

import static java.nio.charset.StandardCharsets.US_ASCII;

/**
 * An MPA request or reply after its key (RFC 5044, 7.1.1; RFC 6581, 6 and 9).
 *
 * @param flags the flags, with the revision in the low byte
 * @param privateData in hex, with the IRD and ORD words if there are any
 */
record Mpa(int flags, String privateData) {
    static final String REQUEST_KEY = "MPA ID Req Frame";
    static final String REPLY_KEY = "MPA ID Rep Frame";

    static final int MARKERS = 0x8000;
    static final int CRC = 0x4000;
    static final int REJECT = 0x2000;
    static final int ENHANCED = 0x1000;

    /** Returns a request key and then these hex digits. */
    static byte[] request(String rest) {
        return Bytes.concat(REQUEST_KEY.getBytes(US_ASCII), Bytes.hex(rest));
    }

    static byte[] reply(String rest) {
        return Bytes.concat(REPLY_KEY.getBytes(US_ASCII), Bytes.hex(rest));
    }

    boolean has(int flag) {
        return (flags & flag) != 0;
    }

    int ird() {
        return words() >> 16 & 0x3FFF;
    }

    int ord() {
        return words() & 0x3FFF;
    }

    /** Returns the control flags A to D, in their places in the two words. */
    int controlFlags() {
        return words() & 0xC000_C000;
    }

    private int words() {
        return Integer.parseUnsignedInt(privateData.substring(0, 8), 16);
    }
}
