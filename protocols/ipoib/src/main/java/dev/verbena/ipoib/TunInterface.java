package dev.verbena.ipoib;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import dev.verbena.common.Threads;
import dev.verbena.ipoib.tun.Netlink;
import dev.verbena.ipoib.tun.SetupErrors;
import dev.verbena.ipoib.wire.IpPrefix;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Objects;

/**
 * A network interface of Linux's, with the kernel as its link's {@link IpStack}. It gets the link's addresses and MTU, and lasts until it is
 * closed or the process ends. It needs CAP_NET_ADMIN, and {@code --enable-native-access=dev.verbena.common}.
 */
public final class TunInterface implements IpStack, AutoCloseable {
    private static final String PATH = "/dev/net/tun";
    private static final int READ_WRITE_WITHOUT_BLOCKING = 2 | Linux.O_NONBLOCK | Linux.O_CLOEXEC;
    private static final int TUNSETIFF = 0x4004_54CA;

    /** IFF_TUN, IFF_NO_PI and IFF_TUN_EXCL: bare IP packets, on an interface that did not exist. */
    private static final short FLAGS = (short) (0x0001 | 0x1000 | 0x8000);

    private static final int EPOLL_CTL_ADD = 1;
    private static final int EPOLL_CTL_MOD = 3;
    private static final int READABLE = 1;

    /** Within the data of an epoll_event, whether that is packed or not. */
    private static final int TAG_AT = 8;

    private static final int READABLE_ONCE = READABLE | (1 << 30);
    private static final int WATCH_MILLIS = 1000;

    private final Arena arena = Arena.ofAuto();
    private final MemorySegment interest = arena.allocate(16, 8);
    private final MemorySegment request = arena.allocate(Netlink.REQUEST_BYTES, 8);
    private final long descriptor;
    private final String name;
    private long epoll = -1;
    private volatile boolean closed;

    private TunInterface(String wanted) throws IOException {
        if (!wanted.matches("(?=.{1,15}$)\\w[\\w.-]*(%d)?")) {
            throw new IllegalArgumentException(
                    "'" + wanted + "' is not the name of an interface: up to 15 letters, digits, dots and dashes");
        }
        if (SystemCall.obstacle() != null) {
            throw new IOException("a network interface needs " + SystemCall.obstacle());
        }
        descriptor = open();
        try {
            request.setString(0, wanted);
            request.set(ValueLayout.JAVA_SHORT, Netlink.NAME_BYTES, FLAGS);
            SetupErrors.check(
                    SystemCall.IOCTL.call(descriptor, TUNSETIFF, request.address()), "create the interface " + wanted);
        } catch (IOException e) {
            close();
            throw e;
        }
        name = request.getString(0);
    }

    /**
     * Creates an interface, which is down until a link is opened with it.
     *
     * @param name in which {@code %d} stands for the first number that is free
     * @throws IOException naming what is missing, and the remedy
     */
    public static TunInterface create(String name) throws IOException {
        return new TunInterface(name);
    }

    private long open() throws IOException {
        long result =
                SystemCall.OPENAT.call(Linux.AT_FDCWD, arena.allocateFrom(PATH), READ_WRITE_WITHOUT_BLOCKING, 0, 0);
        return switch ((int) -result) {
            case Linux.ENOENT, Linux.ENODEV ->
                throw new IOException(
                        "there is no " + PATH + "; run 'modprobe tun', or start the container with --device " + PATH);
            case Linux.EACCES, Linux.EPERM ->
                throw new IOException("cannot open " + PATH
                        + ": permission denied; run as root, or with CAP_NET_ADMIN and that file's mode 666");
            default -> SetupErrors.check(result, "open " + PATH);
        };
    }

    public String name() {
        return name;
    }

    @Override
    public void onOpened(IpoibLink link) throws IOException {
        List<IpPrefix> addresses = link.link.config.addresses();
        if (closed || epoll >= 0) {
            throw new IllegalStateException(name + " is closed, or has a link already");
        }
        try (Netlink kernel = new Netlink(name)) {
            kernel.bringUp(link.mtu(), addresses);
        }
        long watched = SetupErrors.check(SystemCall.EPOLL_CREATE1.call(Linux.O_CLOEXEC), "watch " + name);
        epoll = watched;
        long news = Netlink.subscribe();
        interest.fill((byte) 0).set(JAVA_INT, 0, READABLE);
        interest.set(JAVA_INT, TAG_AT, 1);
        SystemCall.EPOLL_CTL.call(epoll, EPOLL_CTL_ADD, news, interest.address(), 0);
        Threads.start("verbena-" + name, () -> tell(watched, news, link::wakeUp, addresses));
        interest.set(JAVA_INT, TAG_AT, 0);
        interest.set(JAVA_INT, 0, READABLE_ONCE);
        SetupErrors.check(
                SystemCall.EPOLL_CTL.call(epoll, EPOLL_CTL_ADD, descriptor, interest.address(), 0), "watch " + name);
    }

    /** The thread that says when the descriptor has a packet, and keeps the addresses. */
    private void tell(long watched, long news, Runnable whenReadable, List<IpPrefix> addresses) {
        MemorySegment event = arena.allocate(16, 8);
        while (!closed) {
            if (SystemCall.EPOLL_PWAIT.call(watched, event, 1, WATCH_MILLIS, 0) <= 0) {
                continue;
            }
            if (event.get(JAVA_INT, TAG_AT) == 0) {
                whenReadable.run();
            } else {
                SystemCall.READ.call(news, event, event.byteSize(), 0, 0);
                restore(addresses);
            }
        }
        SystemCall.CLOSE.call(news);
        SystemCall.CLOSE.call(watched);
    }

    private synchronized void restore(List<IpPrefix> addresses) {
        try (Netlink kernel = new Netlink(name)) {
            kernel.restore(closed ? List.of() : addresses);
        } catch (IOException gone) { // The next read finds that out.
        }
    }

    @Override
    public void beforeSleep() {
        if (!closed) {
            SystemCall.EPOLL_CTL.call(epoll, EPOLL_CTL_MOD, descriptor, interest.address(), 0);
        }
    }

    @Override
    public int nextToSend(MemorySegment memory, long offset, int capacity) {
        long count = transfer(SystemCall.READ, memory, offset, capacity);
        if (count < 0 && count != -Linux.EAGAIN) {
            throw new UncheckedIOException(
                    new IOException("the interface " + name + " is gone (errno " + -count + ')'));
        }
        return (int) Math.max(0, count);
    }

    /** Returns false if the kernel refuses it, as when the interface is down. */
    @Override
    public boolean receive(MemorySegment memory, long offset, int length) {
        if (memory.isNative()) {
            return transfer(SystemCall.WRITE, memory, offset, length) >= 0;
        }
        try (Arena brief = Arena.ofConfined()) {
            return receive(brief.allocate(length).copyFrom(memory.asSlice(offset, length)), 0, length);
        }
    }

    private long transfer(SystemCall call, MemorySegment memory, long offset, int length) {
        Objects.checkFromIndexSize(offset, length, memory.byteSize());
        if (closed || !memory.isNative() || !memory.scope().isAlive()) {
            throw new IllegalStateException(name + " is closed, or the memory is not native");
        }
        return call.call(descriptor, memory.address() + offset, length);
    }

    /** Removes it. Call it once its link's loop has stopped. */
    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            SystemCall.CLOSE.call(descriptor);
        }
    }
}
