package dev.verbena.soft.capture;

import dev.verbena.soft.net.IoVector;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Holds back the bytes of one direction until they make a frame, and sends each frame as one segment. Wireshark does not
 * put together an FPDU that is spread over several.
 */
final class FrameCutter {
    private final TcpEnd sender;

    /** Null once the stream has stopped making sense. */
    private @Nullable Framing framing;

    private byte[] frame = {};
    private int count;
    private int length;

    FrameCutter(TcpEnd sender, Framing framing) {
        this.sender = sender;
        this.framing = framing;
        length = framing.lengthOf(frame, 0);
    }

    /** Takes the first {@code bytes} of a vector. */
    void add(IoVector vector, int bytes) {
        for (int position = 0, step; position < bytes; position += step) {
            step = Math.min(bytes - position, length - count);
            if (frame.length < count + step) {
                frame = Arrays.copyOf(frame, length);
            }
            vector.copyTo(position, frame, count, step);
            count += step;
            measure();
            if (count == length) {
                sendHeld();
                measure();
            }
        }
        if (framing == null) {
            sendHeld();
        }
    }

    private void measure() {
        length = framing == null ? Framing.NONSENSE : framing.lengthOf(frame, count);
        if (length == Framing.NONSENSE) {
            framing = null;
            length = Math.max(count, TcpEnd.MAX_PAYLOAD);
        }
    }

    /** Sends what there is of the last frame. */
    void end() {
        sendHeld();
        framing = null;
        measure();
    }

    private void sendHeld() {
        sender.send(frame, count);
        count = 0;
    }
}
