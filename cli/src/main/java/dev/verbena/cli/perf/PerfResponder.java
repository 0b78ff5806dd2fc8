package dev.verbena.cli.perf;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** The server's half of one {@code perf} test. It has posted its receives by the time that it is built. */
abstract class PerfResponder implements RdmaEndpoint.Receiver {
    final RdmaEndpoint endpoint;
    final long size;

    /** What this end offers to the client. */
    RemoteRegion memory = PerfHandshake.NO_MEMORY;

    PerfResponder(RdmaEndpoint endpoint, Workload workload) {
        this.endpoint = endpoint;
        size = workload.size();
    }

    /** Runs after each poll. Does not allocate. */
    abstract void respond();

    /** Runs once the client has left, and throws if the test had failed. */
    void finish() throws IOException {}

    /**
     * Sends each message back from where it landed. Messages that differ take turns in two buffers, because the next may land
     * while the answer is still posted.
     */
    static final class SendEcho extends PerfResponder {
        private static final long NOTHING = -1;

        private final Region buffer;
        private final int buffers;
        private long posted;
        private long waitingOffset;
        private long waitingLength = NOTHING;

        SendEcho(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
            super(endpoint, workload);
            buffers = workload.verify() ? 2 : 1;
            buffer = endpoint.allocate(buffers * size);
            postReceives();
        }

        @Override
        public void onReceived(long offset, long length) {
            waitingOffset = offset;
            waitingLength = length;
        }

        @Override
        void respond() {
            if (waitingLength != NOTHING && endpoint.sends.available() > 0) {
                endpoint.sends.send(0, buffer, waitingOffset, waitingLength);
                endpoint.sends.flush();
                waitingLength = NOTHING;
                postReceives();
            }
        }

        /** A spare receive is always posted, so reposting can wait until the answer is on its way. */
        private void postReceives() {
            while (endpoint.receives.available() > 0) {
                long offset = (posted++ % buffers) * size;
                endpoint.receives.receive(offset, buffer, offset, size);
            }
            endpoint.receives.flush();
        }
    }

    /**
     * Answers each Write with one, as soon as its last byte changes. The answer has a buffer of its own, because the next
     * message may land while it is still posted. Only that last byte is copied, unless the client checks them all.
     */
    static final class WriteEcho extends PerfResponder {
        private final CreditReporter reporter;
        private final Region buffer;
        private final Region outbox;
        private final long copied;
        private final RemoteRegion client;
        private byte answered;
        private long answers;

        WriteEcho(RdmaEndpoint endpoint, Workload workload, RemoteRegion client) throws RdmaException {
            super(endpoint, workload);
            this.client = client;
            reporter = new CreditReporter(endpoint, workload);
            buffer = endpoint.allocate(size);
            outbox = endpoint.allocate(size);
            copied = workload.verify() ? size : 1;
            memory = endpoint.share(buffer, Access.REMOTE_WRITE);
            while (endpoint.receives.available() > 0) {
                endpoint.postReceive(buffer, 0, 0);
            }
        }

        /** Only marks are Sent. */
        @Override
        public void onReceived(long id, long length) {
            reporter.onMark();
            endpoint.postReceive(buffer, 0, 0);
        }

        @Override
        void respond() {
            byte last = LatencyLoad.Writes.lastByte(buffer);
            if (last != answered && endpoint.finished() == answers && endpoint.sends.available() > 0) {
                answered = last;
                long from = buffer.length() - copied;
                MemorySegment.copy(buffer.segment(), from, outbox.segment(), from, copied);
                endpoint.sends.write(++answers, outbox, 0, outbox.length(), client, 0);
                endpoint.sends.flush();
            }
            reporter.flush();
        }
    }
}
