package dev.verbena.iwarp;

/**
 * How long the next FPDU may be, so that it lies within one TCP segment (RFC 5044, 4.5 and 5.1). Each write to the socket starts a
 * segment, and TCP cuts it at multiples of the segment size. So the FPDUs of a write fill each segment exactly, and the write ends
 * where that cannot be done.
 *
 * <p>Linux's siw depends on it: if a cut falls between an FPDU's padding and its CRC, siw reports a CRC error.
 *
 * @param segmentBytes TCP's effective segment size, or 0 if FPDUs need not keep to it
 */
record Mulpdu(int segmentBytes) {
    static final Mulpdu UNLIMITED = new Mulpdu(0);

    /** The 128 bytes of ULPDU below which no FPDU is shortened, with their framing. Each message of RDMAP's own fits. */
    private static final int LEAST_ROOM = Fpdu.sizeOf(128);

    /**
     * Returns how much of a message's remaining bytes the next FPDU carries, or -1 if the write must end first.
     *
     * @param written the bytes of the write so far
     */
    int payload(int written, int header, long remaining) {
        int payload = (int) Math.min(remaining, Fpdu.MAX_PAYLOAD);
        if (segmentBytes == 0) {
            return payload;
        }
        int usable = Math.max(segmentBytes & ~3, LEAST_ROOM);
        int room = usable - written % usable;
        payload = Math.min(payload, room - header - Fpdu.CRC_BYTES);
        // TCP may also cut at the edge of the peer's window, but never inside the first segment of a write.
        boolean needsFirstSegment = usable != segmentBytes || payload % 4 != 0;
        return room < LEAST_ROOM || (written >= usable && needsFirstSegment) ? -1 : payload;
    }
}
