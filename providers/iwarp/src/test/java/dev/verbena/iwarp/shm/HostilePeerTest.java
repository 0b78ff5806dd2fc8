package dev.verbena.iwarp.shm;

import static dev.verbena.testkit.internal.Waits.until;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.DataPath;
import dev.verbena.Device;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Status;
import dev.verbena.Verbena;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.soft.shm.ShmStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A peer that is written by hand from the documented handshake and layout, and breaks them. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class HostilePeerTest {
    private static final InetAddress HOST = InetAddress.ofLiteral("127.0.0.1");
    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final int MARK = 0xFF;
    private static final int FLAGS_AT = 16;
    private static final int FRAME_BYTES = 24;
    private static final long FIRST_DESCRIPTOR = 256 + 120;

    /** Revision 2, peer-to-peer, with a Write as the ready-to-receive message. */
    private static final String AFTER_KEY = "1002000480108010";

    private static final byte[] EMPTY_WRITE =
            HexFormat.of().parseHex("000ec140" + "00000001" + "0000000000000000" + "00000000");

    private final long mappingsBefore = Mappings.count();
    private final Device device = Verbena.open("iwarp");
    private final Acceptor acceptor = device.connectionManager().listen(new InetSocketAddress(HOST, 0));
    private final CompletionQueue completions = device.createCompletionQueue(512);
    private final QueuePair queuePair = newQueuePair();
    private final List<AutoCloseable> owned = new ArrayList<>();
    private final byte[] inboxId = new byte[16];
    private Socket socket;
    private UnixSocket inbox;

    HostilePeerTest() throws IOException {
        new SplittableRandom().nextBytes(inboxId);
    }

    @AfterEach
    void othersAreStillServedAndNothingStays() throws Exception {
        QueuePair near = newQueuePair();
        FutureTask<?> connected = inBackground(near, acceptor.localAddress(), PATIENCE);
        acceptor.next(PATIENCE).accept(newQueuePair(), ConnectParameters.defaults());
        connected.get();
        assertThat(near.path()).isEqualTo(DataPath.SHARED_MEMORY);

        for (AutoCloseable thing : owned) {
            thing.close();
        }
        device.close();
        assertThat(Mappings.count()).isEqualTo(mappingsBefore);
    }

    private QueuePair newQueuePair() throws IOException {
        return device.defaultDomain().createQueuePair(QueuePairOptions.reliable(completions));
    }

    private FutureTask<?> inBackground(QueuePair near, InetSocketAddress server, Duration timeout) {
        FutureTask<?> task = new FutureTask<>(() -> device.connectionManager()
                .connect(near, server, ConnectParameters.defaults().withTimeout(timeout)));
        Thread.startVirtualThread(task);
        return task;
    }

    private String ownName() {
        return name(socket.getLocalPort(), socket.getPort());
    }

    private String peersName() {
        return name(socket.getPort(), socket.getLocalPort());
    }

    private static String name(int own, int peer) {
        return "verbena-shm1-7f000001:" + own + "-7f000001:" + peer;
    }

    private static String inboxName(byte[] secret) throws IOException {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            digest.update(secret);
            digest.update(Files.readAllBytes(Path.of("/proc/sys/kernel/random/boot_id")), 0, 36);
            digest.update(Files.readSymbolicLink(Path.of("/proc/self/ns/net"))
                    .toString()
                    .getBytes(US_ASCII));
            return "verbena-shm1-" + HexFormat.of().formatHex(digest.digest(), 0, 16);
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError(e);
        }
    }

    private UnixSocket own(UnixSocket opened) {
        owned.add(opened::close);
        return opened;
    }

    private void send(String key, String hex) throws IOException {
        socket.getOutputStream().write(key.getBytes(US_ASCII));
        socket.getOutputStream().write(HexFormat.of().parseHex(hex));
    }

    /** Returns the flags of the Reply. */
    private int call(boolean bindsName, Duration timeout) throws IOException {
        socket = new Socket(HOST, acceptor.localAddress().getPort());
        owned.add(socket);
        if (bindsName) {
            own(UnixSocket.sendOnly(ownName()));
        }
        send("MPA ID Req Frame", AFTER_KEY);
        acceptor.next(PATIENCE)
                .startAccept(queuePair, ConnectParameters.defaults().withTimeout(timeout));
        return socket.getInputStream().readNBytes(FRAME_BYTES)[FLAGS_AT];
    }

    /** Returns the responder's answer. */
    private int askForMemory(String sender) throws IOException {
        inbox = own(UnixSocket.receivingFrom(sender, inboxName(inboxId)));
        socket.getOutputStream().write(MARK);
        socket.getOutputStream().write(inboxId);
        return socket.getInputStream().read();
    }

    private MemorySegment establish() throws IOException {
        assertThat(call(true, PATIENCE)).isEqualTo(0x11);
        assertThat(askForMemory(peersName())).isEqualTo(MARK);
        SharedMemory memory = SharedMemory.receive(ShmStream.MEMORY_BYTES, inbox);
        owned.add(memory::close);
        socket.getOutputStream().write(MARK);
        put(memory.segment, 1, EMPTY_WRITE);
        assertEstablishedOn(DataPath.SHARED_MEMORY);
        return memory.segment;
    }

    private void put(MemorySegment memory, long sequence, byte[] bytes) throws IOException {
        long slot = FIRST_DESCRIPTOR + (sequence - 1) * 128;
        memory.asSlice(slot - bytes.length).copyFrom(MemorySegment.ofArray(bytes));
        JAVA_LONG.varHandle().setVolatile(memory, slot, sequence << 41 | bytes.length);
        socket.getOutputStream().write(0);
    }

    private void assertEstablishedOn(DataPath path) {
        until(() -> queuePair.peer().isPresent());
        assertThat(queuePair.path()).isEqualTo(path);
    }

    private void assertEndsWith(Reason reason, String text) {
        until(() -> queuePair.state() == QueuePairState.ERROR);
        assertThat(queuePair.failure().orElseThrow().message()).contains(text);
        assertThat(queuePair.failure().orElseThrow().reason()).isEqualTo(reason);
    }

    @Test
    void aPeerOfAnotherMakeGetsAStandardReply() throws IOException {
        assertThat(call(false, PATIENCE)).isEqualTo(0x10);
        socket.getOutputStream().write(EMPTY_WRITE);
        assertEstablishedOn(DataPath.TCP);
    }

    @Test
    void aThirdProcessThatHoldsAPeersNameCannotHarmIt() throws IOException {
        call(true, PATIENCE);
        socket.getOutputStream().write(EMPTY_WRITE);

        assertEstablishedOn(DataPath.TCP);
        assertThat(Mappings.count()).isEqualTo(mappingsBefore);
    }

    /** As when a relay lies between the two, so that the initiator has the wrong name for the responder. */
    @Test
    void anInboxThatTrustsAThirdProcessGetsNoMemory() throws IOException {
        call(true, PATIENCE);
        own(UnixSocket.sendOnly(ownName() + "-third"));

        assertThat(askForMemory(ownName() + "-third")).isZero();
        socket.getOutputStream().write(EMPTY_WRITE);
        assertEstablishedOn(DataPath.TCP);
    }

    @Test
    void anInitiatorThatCannotMapGoesOnByTcp() throws IOException {
        call(true, PATIENCE);
        askForMemory(peersName());
        socket.getOutputStream().write(EMPTY_WRITE);

        assertEstablishedOn(DataPath.TCP);
        assertThat(Mappings.count()).isEqualTo(mappingsBefore);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 9})
    void aPeerThatStopsInTheHandshakeTimesOut(int bytesSent) throws IOException {
        call(true, Duration.ofMillis(500));
        socket.getOutputStream().write(HexFormat.of().parseHex("ff".repeat(bytesSent)));

        assertEndsWith(Reason.UNREACHABLE, "no ready-to-receive message");
        assertThat(UnixSocket.exists(peersName())).isFalse();
    }

    @Test
    void aPeerThatLeavesWithTheMemoryOnItsWayLeavesNoMapping() throws IOException {
        call(true, PATIENCE);
        askForMemory(peersName());
        socket.close();

        assertEndsWith(Reason.CONNECTION_LOST, "before it was up");
        assertThat(Mappings.count()).isEqualTo(mappingsBefore);
    }

    @Test
    void aRecordOutsideTheRingEndsTheConnection() throws IOException {
        MemorySegment memory = establish();
        JAVA_LONG.varHandle().setVolatile(memory, FIRST_DESCRIPTOR + 128, 2L << 41 | 0xF_FFFF_FFFFL);
        socket.getOutputStream().write(0);

        assertEndsWith(Reason.CONNECTION_LOST, "damaged the shared memory");
    }

    @Test
    void aWriteThroughTheRingIsCheckedAsOnTheWire() throws IOException {
        put(
                establish(),
                2,
                HexFormat.of().parseHex("0012c140" + "12345678" + "0000000000000000" + "deadbeef" + "00000000"));

        assertEndsWith(Reason.ACCESS_VIOLATION, "refused the peer's Write");
    }

    @Test
    void aPeerThatReadsNothingStillTakesThousandsOfFlushes() throws IOException {
        establish();
        Region region = queuePair.domain().allocate(64);
        int[] completed = {0};
        for (int send = 0; send < 4000; send++) {
            queuePair.sendQueue().send(send, region, 0, 64);
            queuePair.sendQueue().flush();
            while (completed[0] <= send) {
                assertThat(completions.await(PATIENCE)).isTrue();
                completions.poll((_, _, _, status, _, _) -> completed[0] += status == Status.SUCCESS ? 1 : 0, 1);
            }
        }
        assertThat(queuePair.state()).isEqualTo(QueuePairState.READY_TO_SEND);
    }

    @Test
    void aHangUpIsAnOrderlyEndOnlyIfTheMemorySaysSo() throws IOException {
        establish();
        socket.shutdownOutput();

        assertEndsWith(Reason.CONNECTION_LOST, "reset");
    }

    @Test
    void scribblingOverEverythingCostsThatConnectionAlone() throws IOException {
        MemorySegment memory = establish();
        byte[] noise = new byte[(int) memory.byteSize()];
        new SplittableRandom(1).nextBytes(noise);
        memory.copyFrom(MemorySegment.ofArray(noise));
        put(memory, 2, Arrays.copyOf(noise, 120));
        socket.close();

        until(() -> queuePair.state() == QueuePairState.ERROR);
        assertThat(queuePair.failure().orElseThrow().reason()).isIn(Reason.PROTOCOL_ERROR, Reason.CONNECTION_LOST);
    }

    /** Takes the device's call, and returns once its Request is read. */
    private FutureTask<?> beCalled(Duration timeout) throws IOException {
        try (ServerSocket listener = new ServerSocket(0, 1, HOST)) {
            FutureTask<?> connected =
                    inBackground(queuePair, (InetSocketAddress) listener.getLocalSocketAddress(), timeout);
            socket = listener.accept();
            owned.add(socket);
            assertThat(socket.getInputStream().readNBytes(FRAME_BYTES)[FLAGS_AT])
                    .as("a standard Request")
                    .isEqualTo((byte) 0x10);
            return connected;
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theFlagOrTheNameAloneDrawsOnlyStandardBytes(boolean hasFlag) throws Exception {
        FutureTask<?> connected = beCalled(PATIENCE);
        if (!hasFlag) {
            own(UnixSocket.sendOnly(ownName()));
        }
        send("MPA ID Rep Frame", hasFlag ? "1102000480108010" : AFTER_KEY);

        connected.get();
        assertThat(socket.getInputStream().readNBytes(4)).startsWith(0x00, 0x0E, 0xC1, 0x40);
        assertEstablishedOn(DataPath.TCP);
    }

    @Test
    void memoryOfTheWrongSizeLeavesTheInitiatorOnTcp() throws Exception {
        FutureTask<?> connected = beCalled(PATIENCE);
        UnixSocket sender = own(UnixSocket.sendOnly(ownName()));
        send("MPA ID Rep Frame", "1102000480108010");
        assertThat(socket.getInputStream().read()).isEqualTo(MARK);
        String inboxName = inboxName(socket.getInputStream().readNBytes(16));
        SharedMemory.createAndSend(4096, sender, inboxName).close();
        socket.getOutputStream().write(MARK);

        connected.get();
        assertThat(socket.getInputStream().readNBytes(4)).startsWith(0x00, 0x0E, 0xC1, 0x40);
        assertEstablishedOn(DataPath.TCP);
    }

    @Test
    void aResponderThatStopsInTheHandshakeTimesOut() throws Exception {
        FutureTask<?> connected = beCalled(Duration.ofSeconds(2));
        own(UnixSocket.sendOnly(ownName()));
        send("MPA ID Rep Frame", "1102000480108010");

        assertThatThrownBy(connected::get).hasMessageContaining("did not answer in time");
        assertEndsWith(Reason.UNREACHABLE, "did not answer in time");
    }
}
