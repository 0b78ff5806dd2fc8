package dev.verbena.iwarp;

import dev.verbena.soft.SoftWorker;

/** What the connections of one worker share. The worker's lock guards it and them, and socket handlers and timers run under that lock. */
final class IwarpWorker {
    final IwarpSettings settings;
    final SoftWorker soft;
    final WorkerBuffers buffers;
    final LingeringSockets lingering;
    final PortMapperClient portMapperClient;

    IwarpWorker(IwarpSettings settings, SoftWorker soft) {
        this.settings = settings;
        this.soft = soft;
        buffers = new WorkerBuffers(soft.network().gathers());
        lingering = new LingeringSockets(soft, buffers);
        portMapperClient = new PortMapperClient(soft);
    }
}
