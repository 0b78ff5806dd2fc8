package dev.verbena.run.guard;

/** Some of the program's memory. */
public record Range(long start, long length) {
    long end() {
        return start + length;
    }

    boolean overlaps(Range other) {
        return start < other.end() && other.start < end();
    }

    boolean contains(Range other) {
        return start <= other.start && other.end() <= end();
    }

    @Override
    public String toString() {
        return length + (length == 1 ? " byte" : " bytes") + " at 0x" + Long.toHexString(start);
    }
}
