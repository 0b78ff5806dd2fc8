package dev.verbena.spi;

/** A file descriptor that is readable on demand. One thread at a time calls it, and no call blocks or allocates. */
public interface EventDescriptorDriver {
    int number();

    /** Called only with a change. It starts unreadable. */
    void setReadable(boolean readable);

    void close();
}
