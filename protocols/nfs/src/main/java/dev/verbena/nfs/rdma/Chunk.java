package dev.verbena.nfs.rdma;

import dev.verbena.RemoteRegion;
import java.util.ArrayList;
import java.util.List;

/** Ranges of the requester's memory that count as one (RFC 8166, 3.4.4). */
record Chunk(List<RemoteRegion> segments) {
    long length() {
        return segments.stream().mapToLong(RemoteRegion::length).sum();
    }

    /** Returns the same segments, each as long as it is filled by the first {@code bytes}. */
    Chunk filledWith(long bytes) {
        List<RemoteRegion> filled = new ArrayList<>(segments.size());
        long left = bytes;
        for (RemoteRegion segment : segments) {
            filled.add(segment.slice(0, Math.min(left, segment.length())));
            left -= filled.getLast().length();
        }
        return new Chunk(filled);
    }

    /** Adds the transfers that pair a range of this chunk with the local bytes from {@code local} on. None is empty. */
    void map(long from, long length, long local, List<Transfer> transfers) {
        long segmentStart = 0;
        for (RemoteRegion segment : segments) {
            long start = Math.max(from, segmentStart);
            long end = Math.min(from + length, segmentStart + segment.length());
            if (start < end) {
                transfers.add(new Transfer(local + start - from, segment.slice(start - segmentStart, end - start)));
            }
            segmentStart += segment.length();
        }
    }

    /** One RDMA Read or Write, between the peer and an offset in a buffer. */
    record Transfer(long local, RemoteRegion remote) {}
}
