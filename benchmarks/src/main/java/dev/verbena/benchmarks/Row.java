package dev.verbena.benchmarks;

/** What can be asked for by name. */
enum Row {
    SHM,
    LATENCY,
    WRITE,
    READ,
    RATE,
    ROCE,
    RUN,
    GUARD,
    ALLOCATION,
    IDLE,
    NFS,
    NFS4,
    ISER,
    SDP,
    AGENT,
    IPOIB,
    SCALE,
    BUSY
}
