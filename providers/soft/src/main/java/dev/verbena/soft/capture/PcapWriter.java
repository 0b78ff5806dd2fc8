package dev.verbena.soft.capture;

import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Appends IP packets of any protocol to a pcap file, which only ever grows by whole packets. Thread-safe. */
final class PcapWriter {
    private static final int MAGIC_FOR_NANOSECONDS = 0xA1B23C4D;
    private static final int VERSION_2_4 = 0x0002_0004;
    private static final int SNAPSHOT_LENGTH = 256 * 1024;
    private static final int LINKTYPE_RAW_IP = 101;
    private static final int RECORD_HEADER = 16;

    private static final int BUFFER_BYTES = 256 * 1024;
    private static final long FLUSH_MILLIS = 100;
    private static final long NANOS_PER_SECOND = 1_000_000_000;

    private final RandomAccessFile file;
    private final String name;
    private final int limitMebibytes;
    private final Scheduler clock;
    private final long clockToEpoch;
    private final ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES);
    private final ScheduledExecutorService flusher = new ScheduledThreadPoolExecutor(
            1, Thread.ofPlatform().daemon().name("verbena-capture").factory());
    private long written;
    private boolean flushDue;
    private volatile boolean stopped;

    /** Starts an empty file, which this then owns. */
    PcapWriter(RandomAccessFile file, String name, int limitMebibytes, Scheduler clock) throws IOException {
        this.file = file;
        this.name = name;
        this.limitMebibytes = limitMebibytes;
        this.clock = clock;
        // A simulation starts at the epoch, so that one seed always gives the same times.
        long start = clock.equals(Scheduler.SYSTEM) ? ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) : 0;
        clockToEpoch = start - clock.nanoTime();
        buffer.putInt(MAGIC_FOR_NANOSECONDS)
                .putInt(VERSION_2_4)
                .putLong(0)
                .putInt(SNAPSHOT_LENGTH)
                .putInt(LINKTYPE_RAW_IP);
        drain();
    }

    /** Returns whether packets are dropped from now on, so that nobody need prepare them. */
    boolean hasStopped() {
        return stopped;
    }

    /** Adds a packet, of which {@link Flow#headers} made the start. A failure stops the capture, and is not thrown. */
    @SuppressWarnings("FutureReturnValueIgnored") // A flush logs its own failure.
    synchronized void write(byte[] headers, byte[] payload, int offset, int length) {
        int size = headers.length + length;
        if (!stopped && written + buffer.position() + RECORD_HEADER + size > (long) limitMebibytes << 20) {
            flush();
            stop("it has reached " + limitMebibytes + " MiB; the setting pcap.limitMiB raises that limit");
        }
        if (RECORD_HEADER + size > buffer.remaining()) {
            flush();
        }
        if (stopped) {
            return;
        }
        long now = clock.nanoTime() + clockToEpoch;
        buffer.putInt((int) (now / NANOS_PER_SECOND))
                .putInt((int) (now % NANOS_PER_SECOND))
                .putInt(size)
                .putInt(size)
                .put(headers)
                .put(payload, offset, length);
        if (!flushDue) {
            flushDue = true;
            flusher.schedule(this::onFlushDue, FLUSH_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private synchronized void onFlushDue() {
        flushDue = false;
        flush();
    }

    private void flush() {
        try {
            if (!stopped) {
                drain();
            }
        } catch (IOException e) {
            dropPartialPacket();
            stop("it cannot be written (" + e.getMessage() + "); check the disk");
        }
    }

    /** Does not use the file's channel, which an interrupt of the polling thread would close. */
    private void drain() throws IOException {
        file.write(buffer.array(), 0, buffer.position());
        written += buffer.position();
        buffer.clear();
    }

    private void dropPartialPacket() {
        try {
            file.setLength(written);
        } catch (IOException ignored) {
            // A reader still gets every packet but the last.
        }
    }

    private void stop(String why) {
        if (!stopped) {
            stopped = true;
            warn("the capture " + name + " has stopped: " + why);
        }
    }

    synchronized void close() {
        flush();
        stopped = true;
        flusher.shutdownNow();
        try {
            file.close();
        } catch (IOException e) {
            warn("the capture " + name + " may lack its end (" + e.getMessage() + "); check the disk");
        }
    }

    private static void warn(String message) {
        System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, message);
    }
}
