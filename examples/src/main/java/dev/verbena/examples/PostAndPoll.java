package dev.verbena.examples;

import dev.verbena.Acceptor;
import dev.verbena.Access;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.SplittableRandom;

/**
 * The layer beneath {@code Connection}: one thread keeps a send queue full of RDMA Writes and polls for their
 * completions, without blocking or allocating. Both ends live in this process, so that it runs by itself.
 */
final class PostAndPoll implements CompletionHandler {
    static final int BLOCK = 4096;

    private static final int DEPTH = 64;
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    private final SendQueue sends;
    private final Region source;
    private final RemoteRegion target;
    private long posted;
    private boolean announced;
    private boolean arrived;

    private PostAndPoll(SendQueue sends, Region source, RemoteRegion target) {
        this.sends = sends;
        this.source = source;
        this.target = target;
    }

    private void run(CompletionQueue completions) throws IOException {
        while (!arrived) {
            int work = post() + completions.poll(this, DEPTH);
            // A program with a core to spare would just go round again.
            if (work == 0 && !completions.await(PATIENCE)) {
                throw new IOException("nothing completed for " + PATIENCE.toSeconds() + " s");
            }
        }
    }

    /** Stages as much as fits, and hands it to the device in one go. */
    private int post() {
        while (posted < source.length() && sends.available() > 0) {
            long length = Math.min(BLOCK, source.length() - posted);
            sends.write(posted / BLOCK, source, posted, length, target, posted);
            posted += length;
        }
        if (posted == source.length() && !announced && sends.available() > 0) {
            // The target is not told of Writes. A Send behind them arrives after they have all landed.
            sends.send(-1, source, 0, 0);
            announced = true;
        }
        return sends.flush();
    }

    @Override
    public void onCompletion(QueuePair queuePair, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status != Status.SUCCESS) {
            throw new IllegalStateException(
                    opcode + " " + id + " failed: " + queuePair.failure().orElseThrow());
        }
        arrived |= opcode == Opcode.RECEIVE;
    }

    /** Copies one region into another, through two queue pairs that are connected over loopback. */
    static void copy(Region source, Region target) throws IOException {
        Device device = source.device();
        ProtectionDomain domain = source.domain();
        EventQueue writerEvents = device.createEventQueue();
        try (CompletionQueue completions = device.createCompletionQueue(DEPTH + 1);
                QueuePair writer = domain.createQueuePair(QueuePairOptions.reliable(completions)
                        .withDepths(DEPTH, 1)
                        .withEvents(writerEvents));
                QueuePair owner = domain.createQueuePair(QueuePairOptions.reliable(completions));
                Acceptor acceptor =
                        device.connectionManager().listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            // Receives are posted before the connection is up, because a Send that finds none ends it.
            owner.receiveQueue().receive(0, target, 0, 0);
            owner.receiveQueue().flush();
            RemoteRegion granted =
                    owner.share(target, 0, target.length(), Access.REMOTE_WRITE).remote();

            // The key travels to the writer as the private data of the acceptance.
            ConnectParameters defaults = ConnectParameters.defaults();
            device.connectionManager().startConnect(writer, acceptor.localAddress(), defaults);
            acceptor.next(PATIENCE).accept(owner, defaults.withPrivateData(granted.toBytes()));
            if (!(writerEvents.next(PATIENCE).orElse(null) instanceof Event.Connected connected)) {
                throw new IOException("the writer did not connect: " + writer.failure());
            }
            RemoteRegion remote = RemoteRegion.fromBytes(connected.peer().privateData());

            new PostAndPoll(writer.sendQueue(), source, remote).run(completions);
        }
    }

    static void main(String[] args) {
        Program.run("PostAndPoll", () -> {
            if (args.length > 0) {
                throw new Program.WrongUsage("it takes no arguments");
            }
            byte[] data = new byte[4096 * BLOCK];
            new SplittableRandom().nextBytes(data);
            try (Device device = Verbena.open();
                    Region source = device.defaultDomain().allocate(data.length);
                    Region target = device.defaultDomain().allocate(data.length)) {
                source.segment().copyFrom(MemorySegment.ofArray(data));
                copy(source, target);
                if (target.segment().mismatch(source.segment()) >= 0) {
                    throw new IOException("the copy differs from the source");
                }
                IO.println(data.length / BLOCK + " Writes of " + BLOCK + " bytes arrived intact");
            }
        });
    }
}
