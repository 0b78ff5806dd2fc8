package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** What the kernel keeps a peer, or a third process, from doing to the memory. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class SharedMemoryTest {
    private static final long BYTES = 128 << 10;
    private static final int EPERM = 1;
    private static final int SEEK_CUR = 1;

    private final String senderName = "test-" + UUID.randomUUID();
    private final String inboxName = "test-" + UUID.randomUUID();
    private final UnixSocket sender = UnixSocket.sendOnly(senderName);
    private final UnixSocket inbox = UnixSocket.receivingFrom(senderName, inboxName);
    private final Libc libc = Libc.ofThisThread();

    SharedMemoryTest() throws IOException {}

    @AfterEach
    void close() {
        sender.close();
        inbox.close();
        assertThat(UnixSocket.exists(senderName)).isFalse();
    }

    @Test
    void bothEndsSeeOneMemoryAndEitherCanGiveItsPagesBack() throws IOException {
        SharedMemory near = SharedMemory.createAndSend(BYTES, sender, inboxName);
        SharedMemory far = SharedMemory.receive(BYTES, inbox);

        near.segment.set(JAVA_LONG, BYTES - 8, 42);
        assertThat(far.segment.get(JAVA_LONG, BYTES - 8)).isEqualTo(42);
        CompletableFuture<Void> discarded = new CompletableFuture<>();
        far.discardLater(BYTES / 2, BYTES / 2, () -> discarded.complete(null));
        discarded.join();
        assertThat(far.cancelDiscard()).isTrue();
        assertThat(near.segment.get(JAVA_LONG, BYTES - 8)).isZero();

        near.close();
        far.close();
    }

    @Test
    void aDiscardThatIsStuckHoldsUpNoOtherMemory() throws IOException {
        SharedMemory stuck = SharedMemory.createAndSend(BYTES, sender, inboxName);
        SharedMemory other = SharedMemory.receive(BYTES, inbox);
        CompletableFuture<Void> began = new CompletableFuture<>();
        CompletableFuture<Void> released = new CompletableFuture<>();
        stuck.discardLater(0, BYTES / 2, () -> {
            began.complete(null);
            released.join();
        });
        began.join();

        other.discardLater(BYTES / 2, BYTES / 2, () -> {});
        assertThat(other.cancelDiscard()).isTrue();
        other.segment.set(JAVA_LONG, BYTES - 8, 42);
        CompletableFuture<Void> later = new CompletableFuture<>();
        stuck.discardLater(0, BYTES / 2, () -> later.complete(null));
        released.complete(null);
        later.join();

        assertThat(other.segment.get(JAVA_LONG, BYTES - 8))
                .as("a cancelled discard never runs")
                .isEqualTo(42);
        stuck.close();
        other.close();
    }

    /** The last close of a lingering socket with unsent data blocks, here for an hour or until its peer goes. */
    @Test
    void aDescriptorWhoseCloseBlocksHoldsNobodyUp() throws IOException {
        try (ServerSocket deaf = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Arena arena = Arena.ofConfined()) {
            LinuxSockets sockets = new LinuxSockets(arena, libc);
            int socket = sockets.open(deaf.getInetAddress());
            sockets.finishConnect(socket, (InetSocketAddress) deaf.getLocalSocketAddress());
            MemorySegment data = arena.allocate(1 << 20);
            int sent;
            do {
                sent = libc.call(Libc.SEND, socket, data.address(), data.byteSize(), 0, 0);
            } while (sent > 0);
            libc.check(libc.call(
                    Libc.SETSOCKOPT,
                    socket,
                    1,
                    13,
                    arena.allocateFrom(JAVA_INT, 1, 3600).address(),
                    8));
            sender.sendDescriptor(socket, inboxName);
            sockets.close(socket);

            assertThatIOException()
                    .isThrownBy(() -> SharedMemory.receive(BYTES, inbox))
                    .withMessageContaining("other than memory");
            inbox.close();
        }
    }

    @Test
    void aPeerCanNeitherShrinkNorGrowIt() throws IOException {
        SharedMemory.createAndSend(BYTES, sender, inboxName).close();
        int file = inbox.peekDescriptor();

        assertThat(libc.call(Libc.find("ftruncate"), file, 0, 0)).isEqualTo(-EPERM);
        assertThat(libc.call(Libc.find("ftruncate"), file, 2 * BYTES, 0)).isEqualTo(-EPERM);
        libc.call(Libc.CLOSE, file, 0, 0);
    }

    /** The position has a lock, which a peer's read or write holds for as long as it lasts. */
    @Test
    void receivingLeavesTheFilesPositionAlone() throws IOException {
        SharedMemory.createAndSend(BYTES, sender, inboxName).close();
        int file = inbox.peekDescriptor();

        SharedMemory.receive(BYTES, inbox).close();

        assertThat(libc.call(Libc.find("lseek"), file, 0, SEEK_CUR)).isZero();
        libc.call(Libc.CLOSE, file, 0, 0);
    }

    @Test
    void memoryThatCouldShrinkIsRefused() throws IOException {
        int file = newUnsealedFile();
        sender.sendDescriptor(file, inboxName);
        libc.call(Libc.CLOSE, file, 0, 0);

        assertThatIOException()
                .isThrownBy(() -> SharedMemory.receive(BYTES, inbox))
                .withMessageContaining("not sealed");
    }

    @Test
    void memoryThatIsTooShortIsRefused() throws IOException {
        SharedMemory.createAndSend(BYTES / 2, sender, inboxName).close();

        assertThatIOException()
                .isThrownBy(() -> SharedMemory.receive(BYTES, inbox))
                .withMessageContaining("not sealed at 131072 bytes");
    }

    @Test
    void aStrangerCanSendToNeitherSocket() throws IOException {
        UnixSocket stranger = UnixSocket.sendOnly("test-" + UUID.randomUUID());

        assertThatIOException().isThrownBy(() -> SharedMemory.createAndSend(BYTES, stranger, inboxName));
        assertThatIOException().isThrownBy(() -> SharedMemory.createAndSend(BYTES, stranger, senderName));
        stranger.close();
    }

    @Test
    void takingTheSendersNameAfterItHasGoneAdmitsNobody() throws IOException {
        sender.close();
        UnixSocket heir = UnixSocket.sendOnly(senderName);

        assertThatIOException().isThrownBy(() -> SharedMemory.createAndSend(BYTES, heir, inboxName));
        heir.close();
    }

    private int newUnsealedFile() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            int file = libc.check(libc.call(
                    Libc.MEMFD_CREATE.orElseThrow(), arena.allocateFrom("test").address(), 3, 0));
            libc.check(libc.call(Libc.find("ftruncate"), file, BYTES, 0));
            return file;
        }
    }
}
