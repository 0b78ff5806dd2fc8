package dev.verbena.rdmacore;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.DeviceInfo;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.RouteResolver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.CmStructs.EventChannel;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.LockedMemory;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.CompChannel;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.EventDescriptorDriver;
import dev.verbena.spi.Scheduler;
import dev.verbena.spi.WorkerDriver;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * An open adapter: an {@code ibv_context} with its event channels. {@link #lock} guards the control path, and the event
 * thread holds it while it handles events. Posting and polling do not take it.
 */
final class NativeDevice implements DeviceDriver {
    final ReentrantLock lock = new ReentrantLock();
    final Libraries libraries;
    final Adapter adapter;
    final NativeHandle context;
    final NativeHandle completionChannel;
    final WorkQueueTable workQueues = new WorkQueueTable();
    final RouteResolver routes;
    final CmEventChannel cmChannel;
    final EventLoop loop;
    final AsyncEventHandler asyncEvents;

    private final long pinnableBytes = LockedMemory.limit() < 0 ? Long.MAX_VALUE : LockedMemory.limit();

    /** Takes the context over. */
    NativeDevice(Libraries libraries, Adapter adapter, NativeHandle context, @Nullable InetAddress local, Events events)
            throws RdmaException {
        this.libraries = libraries;
        this.adapter = adapter;
        this.context = context;
        routes = new RouteResolver(libraries, adapter, context.address, local);
        List<NativeHandle> made = new ArrayList<>(List.of(context));
        try {
            NativeHandle eventChannel = CmEventChannel.openChannel(libraries);
            made.add(eventChannel);
            long channel = libraries.create(Symbol.IBV_CREATE_COMP_CHANNEL, context.address);
            completionChannel = new NativeHandle(channel, _ -> destroyChannel(libraries, channel), context);
            made.add(completionChannel);
            loop = new EventLoop(lock, adapter.info().name());
            cmChannel = new CmEventChannel(this, eventChannel);
            made.clear();
        } catch (CallFailed e) {
            throw e.during("open " + adapter.info().name());
        } finally {
            made.forEach(NativeHandle::close);
        }
        asyncEvents = new AsyncEventHandler(this, events);
        // Asynchronous events come first, so that the cause of a disconnect is known before the disconnect is.
        loop.watch(Context.ASYNC_FD.get(context.address), asyncEvents::processAsyncEvents, asyncEvents::onDeviceLost);
        loop.watch(CompChannel.FD.get(completionChannel.address), asyncEvents::processCompletionEvents, () -> {});
        loop.watch(EventChannel.FD.get(cmChannel.channel.address), cmChannel::processEvents, () -> {});
        loop.start(asyncEvents::onCrash);
    }

    private static void destroyChannel(Libraries libraries, long channel) {
        // Once the device is gone its queues cannot be destroyed, and the library thinks that they still use this.
        if (!libraries.call(Symbol.IBV_DESTROY_COMP_CHANNEL, channel).succeeded()) {
            Downcalls.libc("close", CompChannel.FD.get(channel));
        }
    }

    void locked(Runnable action) {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    <T> T getLocked(Supplier<T> action) {
        lock.lock();
        try {
            return action.get();
        } finally {
            lock.unlock();
        }
    }

    /** Runs calls under the lock, and turns their failure into an exception that names the action. */
    <T> T attempt(String action, Attempt<T> calls) throws RdmaException {
        lock.lock();
        try {
            asyncEvents.requireAlive();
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
    public EventDescriptorDriver openEventDescriptor() throws RdmaException {
        return attempt("open a descriptor", EventFd::new);
    }

    @Override
    public int workerCount() {
        return WorkerDriver.defaultCount();
    }

    /** An adapter makes its own progress, so a worker is only a place to poll and run tasks. */
    @Override
    public WorkerDriver worker(int index) {
        return (depth, events) ->
                attempt("create a completion queue of " + depth, () -> new NativeCompletionQueue(this, depth, events));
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
        locked(() -> new ActiveCmId(this, peer, new CmId.ConnParams(parameters, 0, false), failed).lookUp(found));
    }

    @Override
    public void close() {
        loop.stop();
        cmChannel.close();
        completionChannel.close();
        context.close();
    }

    interface Attempt<T> {
        T run() throws CallFailed, RdmaException;
    }
}
