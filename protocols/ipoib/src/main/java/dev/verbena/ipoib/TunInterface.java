package dev.verbena.ipoib;

import dev.verbena.ipoib.tun.Tun;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/**
 * A network interface of Linux's, with the kernel as its link's {@link IpStack}. It gets the link's addresses and MTU, and lasts until it is
 * closed or the process ends. It needs CAP_NET_ADMIN, and {@code --enable-native-access=dev.verbena.common}.
 */
public final class TunInterface implements IpStack, AutoCloseable {
    private final Tun tun;

    private TunInterface(Tun tun) {
        this.tun = tun;
    }

    /**
     * Creates an interface, which is down until a link is opened with it.
     *
     * @param name in which {@code %d} stands for the first number that is free
     * @throws IOException naming what is missing, and the remedy
     */
    public static TunInterface create(String name) throws IOException {
        return new TunInterface(new Tun(name));
    }

    public String name() {
        return tun.name();
    }

    @Override
    public void onOpened(IpoibLink link) throws IOException {
        tun.bringUp(link.mtu(), link.config.addresses(), link::wakeUp);
    }

    @Override
    public int nextToSend(MemorySegment memory, long offset, int capacity) {
        return tun.read(memory, offset, capacity);
    }

    @Override
    public boolean receive(MemorySegment memory, long offset, int length) {
        return tun.write(memory, offset, length);
    }

    @Override
    public void beforeSleep() {
        tun.watch();
    }

    /** Removes it. Call it once its link's loop has stopped. */
    @Override
    public void close() {
        tun.close();
    }
}
