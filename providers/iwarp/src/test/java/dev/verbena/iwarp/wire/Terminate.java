package dev.verbena.iwarp.wire;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;

/**
 * A Terminate header (RFC 5040, 4.8).
 *
 * @param cause layer, type and code, such as "1/2/5"
 * @param echo in hex: the M, D and R bits with the reserved ones, and all that follows them
 */
record Terminate(String cause, String echo) {
    private static final String NOTHING = "0000";

    static Terminate parse(Segment segment) {
        assertThat(Bytes.hex(segment.header()))
                .as("the header of a Terminate")
                .isEqualTo(Bytes.hex(Segment.terminate(Bytes.NONE).header()));
        byte[] payload = segment.payload();
        return new Terminate(
                (payload[0] >> 4 & 0xF) + "/" + (payload[0] & 0xF) + "/" + (payload[1] & 0xFF),
                Bytes.hex(Arrays.copyOfRange(payload, 2, payload.length)));
    }

    /** Checks the cause against those that the RFCs allow, given with spaces between, and the echo against figure 10. */
    void assertBlames(Segment offender, String causes) {
        assertThat(cause).as("layer/type/code").isIn((Object[]) causes.split(" ", -1));
        String ddp = "%04x".formatted(offender.length()) + Bytes.hex(offender.header());
        String withoutRequest = "c000" + ddp;
        String withRequest = "e000" + ddp + Bytes.hex(offender.payload());
        boolean readRequest = offender.opcode() == Segment.READ_REQUEST && offender.payload().length == 28;
        if (readRequest && cause.startsWith("0/1/")) {
            assertThat(echo).isEqualTo(withRequest);
        } else if (readRequest && cause.startsWith("0/2/")) {
            // Figure 10 leaves the request out here, and section 7.1 puts it in.
            assertThat(echo).isIn(withRequest, withoutRequest);
        } else {
            assertThat(echo).isEqualTo(withoutRequest);
        }
    }

    /** Checks an error of the MPA layer, which echoes nothing. */
    void assertIsMpaError(int code) {
        assertThat(this).isEqualTo(new Terminate("2/0/" + code, NOTHING));
    }
}
