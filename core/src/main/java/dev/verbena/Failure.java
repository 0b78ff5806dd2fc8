package dev.verbena;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.Serial;
import java.io.Serializable;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Why a queue pair ended or a call failed. Immutable. */
public final class Failure implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    private final Reason reason;
    private final String message;
    private final byte[] privateData;

    public Failure(Reason reason, String message) {
        this(reason, message, new byte[0]);
    }

    private Failure(Reason reason, String message, byte[] privateData) {
        this.reason = reason;
        this.message = message;
        this.privateData = privateData;
    }

    /** Returns a {@link Reason#REJECTED} whose message quotes the private data, as text if it is plain text. */
    public static Failure rejected(byte[] privateData) {
        int length = privateData.length;
        while (length > 0 && privateData[length - 1] == 0) {
            length--;
        }
        String message = "the peer rejected the connection";
        if (length > 0) {
            boolean plain = IntStream.range(0, length).allMatch(i -> privateData[i] >= ' ' && privateData[i] <= '~');
            message += plain
                    ? ": \"" + new String(privateData, 0, length, US_ASCII) + '"'
                    : " with private data " + HexFormat.of().formatHex(privateData, 0, length);
        }
        return new Failure(Reason.REJECTED, message, privateData.clone());
    }

    public Reason reason() {
        return reason;
    }

    /** Returns one line that names the cause and, where there is one, the remedy. */
    public String message() {
        return message;
    }

    /** Returns what a rejecting peer sent, which some fabrics pad with zeros. Empty for any other reason. */
    public byte[] privateData() {
        return privateData.clone();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Failure that
                && reason == that.reason
                && message.equals(that.message)
                && Arrays.equals(privateData, that.privateData);
    }

    @Override
    public int hashCode() {
        return Objects.hash(reason, message, Arrays.hashCode(privateData));
    }

    @Override
    public String toString() {
        return reason + ": " + message;
    }
}
