package dev.verbena.sdp.jdk;

import java.io.IOException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;

/** Opens the channels and selectors of a provider. */
public final class ChannelFactory {
    /** A few frames lie between a caller and its provider. */
    private static final int CALLER_DEPTH = 8;

    private ChannelFactory() {}

    /** The software devices may run on NIO themselves, and must get the real thing. */
    private static boolean isForADevice() {
        return StackWalker.getInstance()
                .walk(frames -> frames.limit(CALLER_DEPTH)
                        .anyMatch(frame -> frame.getClassName().startsWith("dev.verbena.soft.")));
    }

    public static AbstractSelector selector(SelectorProvider provider, Router router) throws IOException {
        AbstractSelector jdk = router.channels().openSelector();
        return isForADevice() ? jdk : new RoutedSelector(provider, jdk);
    }

    public static SocketChannel socket(SelectorProvider provider, Router router, SocketChannel jdk) throws IOException {
        return isForADevice() ? jdk : new RoutedChannel(provider, router, jdk, null);
    }

    public static ServerSocketChannel serverSocket(SelectorProvider provider, Router router, ServerSocketChannel jdk) {
        return isForADevice() ? jdk : new RoutedServerChannel(provider, router, jdk);
    }
}
