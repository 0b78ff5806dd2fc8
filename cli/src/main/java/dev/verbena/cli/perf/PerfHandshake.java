package dev.verbena.cli.perf;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.RemoteRegion;
import dev.verbena.common.Endpoint;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Optional;

/**
 * The private data of a {@code perf} connection, the same both ways: the test, and the sender's memory if the test needs
 * it. It fits the 56 bytes that every fabric carries.
 */
record PerfHandshake(Workload workload, RemoteRegion memory) {
    static final int PORT = 7175;
    static final RemoteRegion NO_MEMORY = new RemoteRegion(0, 0, 0);

    private static final int BYTES = 20 + RemoteRegion.BYTES;
    private static final int MAGIC = ('P' << 24) | ('E' << 16) | ('R' << 8) | 'F';
    private static final short VERSION = 1;
    private static final int LATENCY = 1;
    private static final int VERIFY = 2;
    private static final int MAX_READ_DEPTH = 128;

    byte[] encode() {
        return ByteBuffer.allocate(BYTES)
                .putInt(MAGIC)
                .putShort(VERSION)
                .put((byte) workload.operation().name().charAt(0))
                .put((byte) ((workload.latency() ? LATENCY : 0) | (workload.verify() ? VERIFY : 0)))
                .putLong(workload.size())
                .putInt(workload.batch())
                .put(memory.toBytes())
                .array();
    }

    ConnectParameters parameters(Device device) {
        int reads = Endpoint.readDepth(device, MAX_READ_DEPTH);
        return ConnectParameters.defaults().withReadDepths(reads, reads).withPrivateData(encode());
    }

    /** Accepts only a test that is within the limits. Padding is ignored. */
    static PerfHandshake decode(byte[] bytes) throws ProtocolException {
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        if (bytes.length < BYTES || buffer.getInt() != MAGIC) {
            throw new ProtocolException("only one end runs verbena perf; check the command and the port");
        }
        short version = buffer.getShort();
        PerfOperation operation = switch (buffer.get()) {
            case 'S' -> PerfOperation.SEND;
            case 'W' -> PerfOperation.WRITE;
            case 'R' -> PerfOperation.READ;
            default -> null;
        };
        int flags = buffer.get();
        if (version != VERSION || operation == null || (flags & ~(LATENCY | VERIFY)) != 0) {
            throw new ProtocolException("the two ends run different versions of verbena perf; use the same on both");
        }
        Workload workload = new Workload(
                operation, (flags & LATENCY) != 0, buffer.getLong(), buffer.getInt(), (flags & VERIFY) != 0);
        Optional<String> problem = workload.problem();
        if (problem.isPresent()) {
            throw new ProtocolException(problem.get());
        }
        byte[] memory = new byte[RemoteRegion.BYTES];
        buffer.get(memory);
        try {
            return new PerfHandshake(workload, RemoteRegion.fromBytes(memory));
        } catch (IllegalArgumentException e) {
            throw new ProtocolException(e.getMessage());
        }
    }

    /** Returns the sender's memory, which must have room for what the test does there. */
    RemoteRegion memoryOf(long length) throws ProtocolException {
        if (memory.length() < length) {
            throw new ProtocolException(
                    "the test needs " + length + " bytes of remote memory, and was offered " + memory.length());
        }
        return memory;
    }
}
