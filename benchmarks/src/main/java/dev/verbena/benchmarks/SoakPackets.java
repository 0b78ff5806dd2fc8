package dev.verbena.benchmarks;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Device;
import dev.verbena.ipoib.IpStack;
import dev.verbena.ipoib.Ipoib;
import dev.verbena.ipoib.IpoibMode;
import dev.verbena.ipoib.IpoibOptions;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.LongAdder;

/** A stack that sends the other nodes a burst of packets in each tick, and checks those that come. A packet follows from its length. */
final class SoakPackets implements IpStack {
    private static final int HEADER = 20;
    private static final long PAUSE_NANOS = 50_000_000;
    private static final int BURST = 8;

    private final Device device;
    private final int self;
    private final LongAdder received;
    private final SplittableRandom random = new SplittableRandom();
    private long burstAt = System.nanoTime();
    private int sent;

    SoakPackets(Device device, int self, LongAdder received) {
        this.device = device;
        this.self = self;
        this.received = received;
    }

    void run() throws IOException {
        IpoibOptions options =
                IpoibOptions.defaults().withMode(IpoibMode.CONNECTED).addingAddress("10.0.0." + (self + 1) + "/24");
        for (int node = 0; node < SoakNode.NODES; node++) {
            options = options.addingPeer(SoakNode.addressOf(node));
        }
        try (Ipoib ipoib = Ipoib.on(device)) {
            ipoib.open(options, this);
            ipoib.run();
        }
    }

    private static MemorySegment payloadOf(int length) {
        byte[] payload = new byte[length - HEADER];
        new SplittableRandom(length).nextBytes(payload);
        return MemorySegment.ofArray(payload);
    }

    @Override
    public int nextToSend(MemorySegment memory, long offset, int capacity) {
        if (System.nanoTime() - burstAt < 0) {
            return 0;
        }
        burstAt = ++sent % BURST == 0 ? System.nanoTime() + PAUSE_NANOS : burstAt;
        int host = random.nextInt(10) == 0 ? 255 : (self + 1 + random.nextInt(SoakNode.NODES - 1)) % SoakNode.NODES + 1;
        int length = random.nextInt(HEADER, host == 255 ? 4000 : capacity);
        // It must not be fragmented, and is of a protocol for experiments.
        memory.asSlice(offset, HEADER)
                .asByteBuffer()
                .putInt(0x4500_0000 | length)
                .putInt(0x4000)
                .putInt(0x40FD_0000)
                .putInt(0x0A00_0001 + self)
                .putInt(0x0A00_0000 + host);
        memory.asSlice(offset + HEADER).copyFrom(payloadOf(length));
        return length;
    }

    @Override
    public boolean receive(MemorySegment memory, long offset, int length) {
        boolean isIcmp = memory.get(JAVA_BYTE, offset + 9) == 1;
        if (!isIcmp) {
            SoakNode.require(memory.asSlice(offset + HEADER, length - HEADER).mismatch(payloadOf(length)) < 0, "ipoib");
            received.increment();
        }
        return true;
    }
}
