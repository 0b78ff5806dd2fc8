package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.SdpStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BooleanSupplier;

/** Scattering reads and gathering writes on a {@link SdpStream}. The caller has that direction to itself. */
final class VectoredIo {
    private VectoredIo() {}

    /** Waits only for the first bytes. An end or a failure behind them is left for the next read. */
    static long scatter(SdpStream stream, List<ByteBuffer> buffers, WaitMode wait) throws IOException {
        if (buffers.stream().anyMatch(ByteBuffer::isReadOnly)) {
            throw new IllegalArgumentException("Read-only buffer");
        }
        long total = 0;
        for (ByteBuffer into : buffers) {
            if (total == 0) {
                total = stream.read(into, wait);
            } else {
                total += stream.readBuffered(into);
            }
            if (into.hasRemaining()) {
                break;
            }
        }
        return total;
    }

    /** Returns the count so far, in place of a failure, if there is one and this side has ended the write. */
    static long gather(SdpStream stream, List<ByteBuffer> buffers, WaitMode wait, BooleanSupplier isEndedHere)
            throws IOException {
        long total = 0;
        for (ByteBuffer from : buffers) {
            int start = from.position();
            try {
                total += stream.write(from, wait);
            } catch (SocketException e) {
                total += from.position() - start;
                if (total > 0 && isEndedHere.getAsBoolean()) {
                    return total;
                }
                throw e;
            }
            if (from.hasRemaining()) {
                break;
            }
        }
        return total;
    }
}
