package dev.verbena.rdmacore;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.DeviceInfo;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.Cm.EventChannel;
import dev.verbena.rdmacore.Verbs.CompChannel;
import dev.verbena.rdmacore.Verbs.Context;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.Scheduler;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** An open adapter. */
final class NativeDevice implements DeviceDriver {
    final ReentrantLock lock = new ReentrantLock();
    final Libraries libraries;
    final Adapter adapter;
    final Handle context;
    final Handle completionChannel;
    final Operations operations;
    final Lanes lanes = new Lanes();
    final Routes routes;
    final Manager manager;
    final EventLoop loop;
    final Notices notices;

    private final long pinnableBytes = LockedMemory.limit() < 0 ? Long.MAX_VALUE : LockedMemory.limit();

    private NativeDevice(
            Libraries libraries,
            Adapter adapter,
            Handle context,
            Handle completionChannel,
            Handle eventChannel,
            @Nullable InetAddress local,
            Events events)
            throws CallFailed {
        this.libraries = libraries;
        this.adapter = adapter;
        this.context = context;
        this.completionChannel = completionChannel;
        operations = new Operations(context.address);
        routes = new Routes(libraries, adapter, context.address, local);
        loop = new EventLoop(lock, adapter.info().name());
        manager = new Manager(this, eventChannel);
        notices = new Notices(this, events);
        // In this order, so that the reason for an end is known before the end is.
        loop.watch(Context.ASYNC_FD.get(context.address), notices::takeAsynchronous, notices::onGone);
        loop.watch(CompChannel.FD.get(completionChannel.address), notices::takeCompletions, () -> {});
        loop.watch(EventChannel.FD.get(eventChannel.address), manager::takeEvents, () -> {});
    }

    /** Takes the context over. */
    static NativeDevice open(
            Libraries libraries, Adapter adapter, Handle context, @Nullable InetAddress local, Events events)
            throws RdmaException {
        List<Handle> made = new ArrayList<>(List.of(context));
        try {
            Handle eventChannel = Manager.openChannel(libraries);
            made.add(eventChannel);
            long channel = libraries
                    .call(Symbol.IBV_CREATE_COMP_CHANNEL, context.address)
                    .pointer();
            made.add(new Handle(channel, _ -> destroyChannel(libraries, channel), context));
            NativeDevice device =
                    new NativeDevice(libraries, adapter, context, made.getLast(), eventChannel, local, events);
            made.clear();
            device.loop.start(device.notices::onCrash);
            return device;
        } catch (CallFailed e) {
            throw e.during("open " + adapter.info().name());
        } finally {
            made.forEach(Handle::release);
        }
    }

    private static void destroyChannel(Libraries libraries, long channel) {
        // Once the device is gone its queues cannot be destroyed, and the library thinks that they still use this.
        if (!libraries.call(Symbol.IBV_DESTROY_COMP_CHANNEL, channel).succeeded()) {
            Calls.libc("close", CompChannel.FD.get(channel));
        }
    }

    /** Creates an object, with a handle that destroys it. */
    Handle own(Calls.Result created, Symbol destroy, Handle... parents) throws CallFailed {
        return new Handle(created.pointer(), address -> libraries.call(destroy, address), parents);
    }

    void locked(Runnable action) {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    /** Runs calls under the lock, and words their failure. */
    <T> T attempt(String action, Attempt<T> calls) throws RdmaException {
        lock.lock();
        try {
            notices.requireAlive();
            return calls.run();
        } catch (CallFailed e) {
            throw e.during(action + " on " + adapter.info().name());
        } finally {
            lock.unlock();
        }
    }

    @Override
    public DeviceInfo info() {
        return adapter.info();
    }

    @Override
    public Scheduler scheduler() {
        return Scheduler.SYSTEM;
    }

    @Override
    public long pinnableBytes() {
        return pinnableBytes;
    }

    @Override
    public DomainDriver createDomain() throws RdmaException {
        return attempt("create a protection domain", () -> new NativeDomain(this));
    }

    @Override
    public CompletionQueueDriver createCompletionQueue(int depth, CompletionQueueDriver.Events events)
            throws RdmaException {
        return attempt("create a completion queue of " + depth, () -> new NativeCompletionQueue(this, depth, events));
    }

    @Override
    public InetAddress resolve(InetSocketAddress peer) throws RdmaException {
        return routes.sourceFor(peer.getAddress());
    }

    @Override
    public AcceptorDriver listen(
            InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException {
        InetSocketAddress address = routes.listenAddress(local);
        return attempt(
                "listen on " + Addresses.format(address), () -> new NativeAcceptor(this, address, options, requests));
    }

    @Override
    public void lookUp(
            InetSocketAddress peer,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {
        locked(() -> new Lookup(this, peer, parameters, found, failed).start());
    }

    @Override
    public void close() {
        loop.stop();
        manager.close();
        completionChannel.release();
        context.release();
    }

    interface Attempt<T> {
        T run() throws CallFailed, RdmaException;
    }
}
