package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.util.UUID;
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
        far.discard(BYTES / 2, BYTES / 2);
        assertThat(near.segment.get(JAVA_LONG, BYTES - 8)).isZero();

        near.close();
        far.close();
    }

    @Test
    void aPeerCanNeitherShrinkNorGrowIt() throws IOException {
        SharedMemory.createAndSend(BYTES, sender, inboxName).close();
        int file = inbox.receiveDescriptor();

        assertThat(libc.call(Libc.find("ftruncate"), file, 0, 0)).isEqualTo(-EPERM);
        assertThat(libc.call(Libc.find("ftruncate"), file, 2 * BYTES, 0)).isEqualTo(-EPERM);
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
