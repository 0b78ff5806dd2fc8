package dev.verbena.sdp.agent;

import dev.verbena.sdp.jdk.AgentRouter;
import dev.verbena.sdp.jdk.Notices;
import dev.verbena.sdp.jdk.RoutedServerSocket;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketImpl;
import java.net.SocketImplFactory;
import java.util.List;

/**
 * The factories behind {@code new Socket} and {@code new ServerSocket}. The JDK lets each be set once, so the agent's give way if the program
 * sets its own.
 */
enum SocketImplFactories implements SocketImplFactory {
    CLIENT,
    SERVER;

    @SuppressWarnings("deprecation") // Only these factories reach a plain "new Socket()".
    static void install() {
        try {
            Socket.setSocketImplFactory(CLIENT);
            ServerSocket.setSocketFactory(SERVER);
        } catch (IOException alreadySet) {
            withdraw();
        }
    }

    /** Runs before the program sets either factory. Both of ours go, since our server socket can accept only into our socket. */
    static void withdraw() {
        try {
            for (Class<?> owner : List.of(Socket.class, ServerSocket.class)) {
                Field factory = owner.getDeclaredField("factory");
                factory.setAccessible(true);
                if (factory.get(null) instanceof SocketImplFactories) {
                    factory.set(null, null);
                }
            }
            Notices.once("Socket and ServerSocket stay on TCP, since the program sets its own SocketImplFactory");
        } catch (ReflectiveOperationException e) {
            Notices.once("the program cannot set its own SocketImplFactory under the agent on this JDK: " + e);
        }
    }

    @Override
    public SocketImpl createSocketImpl() {
        try {
            return this == CLIENT
                    ? AgentRouter.newSocket(AgentRouter.router())
                    : new RoutedServerSocket(AgentRouter.router());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
