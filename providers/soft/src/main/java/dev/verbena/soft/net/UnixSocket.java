package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * A datagram socket in Linux's abstract Unix namespace, which passes one descriptor. Its name belongs to the network namespace, and goes with the
 * socket. One thread at a time uses it, and no call blocks.
 *
 * <p>Any process may send to such a name, and closing a descriptor that it has sent can block for as long as it likes. So each socket is closed to
 * strangers before it gets its name, and whatever the one admitted sender has left unasked is closed on another thread.
 */
public final class UnixSocket {
    private static final short AF_UNIX = 1;
    private static final int SHUT_RD = 0;
    private static final int SCM_RIGHTS = 1;
    private static final int MSG_PEEK = 0x02;
    private static final int MSG_CTRUNC = 0x08;
    private static final int MSG_CMSG_CLOEXEC = 0x4000_0000;

    // struct msghdr, and behind it a struct cmsghdr with one descriptor.
    private static final long NAME = 0;
    private static final long NAME_LENGTH = 8;
    private static final long CONTROL = 32;
    private static final long CONTROL_LENGTH = 40;
    private static final long FLAGS = 48;
    private static final long CMSG = 56;
    private static final long CMSG_LEVEL = CMSG + 8;
    private static final long CMSG_TYPE = CMSG + 12;
    private static final long CMSG_DATA = CMSG + 16;
    private static final long CMSG_BYTES = 20;

    private static final int NAME_BYTES = 16;

    /** The queue has at most one task for each open descriptor. */
    private static final BlockingCalls CLOSER = new BlockingCalls("verbena-shm-close", 64);

    /** Null until it has been read. A failure is not kept, since it may be for want of a descriptor. */
    private static volatile @Nullable String namespace;

    private int socket;

    /** Whether all of the first message has been peeked, so that dropping it closes nothing for the last time. */
    private boolean peekedAll;

    private UnixSocket() throws IOException {
        Libc libc = Libc.ofThisThread();
        socket = libc.check(
                libc.call(Libc.SOCKET, AF_UNIX, LinuxSockets.SOCK_DGRAM | Epoll.NONBLOCK | Epoll.CLOEXEC, 0));
    }

    /** Binds a socket to which nobody can send. */
    public static UnixSocket sendOnly(String name) throws IOException {
        UnixSocket opened = new UnixSocket();
        Libc.callWithoutErrno(Libc.SHUTDOWN, opened.socket, SHUT_RD, 0, 0);
        return opened.callOrClose(Libc.BIND, name);
    }

    /** Binds a socket to which only the one that has the name {@code sender} right now can send. */
    public static UnixSocket receivingFrom(String sender, String name) throws IOException {
        return new UnixSocket().callOrClose(Libc.CONNECT, sender).callOrClose(Libc.BIND, name);
    }

    /**
     * Derives a name from a secret and from this network namespace. Whoever sees the name here cannot tell from it which name the same secret has on
     * another host, as at the far end of a tunnel.
     */
    public static String nameFrom(byte[] secret) throws IOException {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            digest.update(secret);
            return HexFormat.of().formatHex(digest.digest(namespace().getBytes(US_ASCII)), 0, NAME_BYTES);
        } catch (NoSuchAlgorithmException everyJdkHasIt) {
            throw new AssertionError(everyJdkHasIt);
        }
    }

    /** Returns what tells this network namespace from every other, on any host. */
    private static String namespace() throws IOException {
        String known = namespace;
        if (known == null) {
            known = Files.readString(Path.of("/proc/sys/kernel/random/boot_id")).strip()
                    + Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
            namespace = known;
        }
        return known;
    }

    /** Returns whether some socket has a name. */
    public static boolean exists(String name) {
        try {
            new UnixSocket().callOrClose(Libc.CONNECT, name).close();
            return true;
        } catch (IOException absent) {
            return false;
        }
    }

    private UnixSocket callOrClose(MemorySegment function, String name) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = addressOf(name, arena);
            Libc libc = Libc.ofThisThread();
            libc.check(libc.call(function, socket, address.address(), address.byteSize()));
            return this;
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    /** Returns a {@code sockaddr_un}, whose path starts with the zero that makes it abstract. */
    private static MemorySegment addressOf(String name, Arena arena) {
        MemorySegment address = arena.allocate(Short.BYTES + 1L + name.length(), Short.BYTES);
        address.set(JAVA_SHORT, 0, AF_UNIX);
        address.asSlice(Short.BYTES + 1).copyFrom(MemorySegment.ofArray(name.getBytes(US_ASCII)));
        return address;
    }

    void sendDescriptor(int descriptor, String to) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = addressOf(to, arena);
            MemorySegment message = newMessage(arena);
            message.set(JAVA_LONG, NAME, address.address());
            message.set(JAVA_INT, NAME_LENGTH, (int) address.byteSize());
            message.set(JAVA_LONG, CMSG, CMSG_BYTES);
            message.set(JAVA_INT, CMSG_LEVEL, LinuxSockets.SOL_SOCKET);
            message.set(JAVA_INT, CMSG_TYPE, SCM_RIGHTS);
            message.set(JAVA_INT, CMSG_DATA, descriptor);
            Libc libc = Libc.ofThisThread();
            libc.check(libc.call(Libc.SENDMSG, socket, message.address(), LinuxSockets.MSG_NOSIGNAL));
        }
    }

    /** Returns a copy of the first descriptor that has come, and leaves its message queued. */
    int peekDescriptor() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment message = newMessage(arena);
            Libc libc = Libc.ofThisThread();
            libc.check(libc.call(Libc.RECVMSG, socket, message.address(), MSG_PEEK | MSG_CMSG_CLOEXEC));
            peekedAll = (message.get(JAVA_INT, FLAGS) & MSG_CTRUNC) == 0;
            if (message.get(JAVA_LONG, CMSG) != CMSG_BYTES || message.get(JAVA_INT, CMSG_TYPE) != SCM_RIGHTS) {
                throw new IOException("no descriptor came, or this process may open no more");
            }
            return message.get(JAVA_INT, CMSG_DATA);
        }
    }

    /** Drops the message of a descriptor that is harmless to close, unless more came with it. */
    void dropPeeked() {
        if (peekedAll) {
            Libc.callWithoutErrno(Libc.RECV, socket, 0, 0, 0);
        }
    }

    private static MemorySegment newMessage(Arena arena) {
        MemorySegment message = arena.allocate(CMSG + CMSG_BYTES, Long.BYTES);
        message.set(JAVA_LONG, CONTROL, message.address() + CMSG);
        message.set(JAVA_LONG, CONTROL_LENGTH, CMSG_BYTES);
        return message;
    }

    /** Closes, once or more often. */
    public void close() {
        if (socket < 0) {
            return;
        }
        Libc.callWithoutErrno(Libc.SHUTDOWN, socket, SHUT_RD, 0, 0);
        if (Libc.callWithoutErrno(Libc.RECV, socket, 0, 0, MSG_PEEK) < 0) {
            Libc.callWithoutErrno(Libc.CLOSE, socket, 0, 0, 0);
        } else {
            closeOnAnotherThread(socket);
        }
        socket = -1;
    }

    static void closeOnAnotherThread(int descriptor) {
        CLOSER.submit(() -> Libc.callWithoutErrno(Libc.CLOSE, descriptor, 0, 0, 0));
    }
}
