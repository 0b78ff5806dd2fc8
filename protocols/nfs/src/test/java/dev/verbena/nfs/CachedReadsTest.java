package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.common.Counters;
import dev.verbena.nfs.files.LocalVolume;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A READ that the transport's thread answers from the page cache gets the same checks and the same reply as any other. */
class CachedReadsTest extends Served {
    private static final int ACCESS_DENIED = 13;
    private static final int STALE = 70;

    private final byte[] data = random(70_001);

    /** Serves the directory itself. The base class's server has a volume of the test's own around it, and so uses disk threads. */
    private NfsServer direct;

    private RawTcp connection;
    private Path path;
    private FileHandle handle;

    @BeforeEach
    void serveTheDirectoryItself() throws IOException {
        assumeTrue(
                Host.sh("findmnt -no FSTYPE,VFS-OPTIONS -T \"$1\"", export)
                        .matches("(?s)(ext4|xfs|btrfs|f2fs) .*(rel|no)atime.*"),
                "this file system's reads may block");
        path = file("d/f", data);
        handle = handle("d/f");
        direct = own(NfsServer.start(
                testbed.server(),
                own(Volume.ofDirectory(export)),
                serverOptions().withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))));
        connection = own(new RawTcp(direct.tcpAddress()));
        fromCache(() -> read(connection, STRANGER, 0, 1)).expect(0);
    }

    private Words read(RawTcp from, int uid, long offset, int count) throws IOException {
        return from.call(100_003, 3, 6, uid, handle, offset, count);
    }

    private long cachedReads() {
        return direct.counters().get("cached_reads");
    }

    /** Repeats a call until it is answered from the cache. The server lets go of its files every second, and a permitted READ opens one. */
    private Words fromCache(Callable<Words> call) {
        AtomicReference<Words> reply = new AtomicReference<>();
        until(() -> {
            read(connection, SELF, 0, 1);
            long before = cachedReads();
            reply.set(call.call());
            return cachedReads() > before;
        });
        return reply.get();
    }

    private static Caller session(RawTcp on, String name) throws IOException {
        return new Caller((uid, arguments) -> on.call(100_003, 4, 1, uid, arguments), name, 1).ready();
    }

    @ParameterizedTest
    @CsvSource({"0, 4096", "3, 5", "0, 0", "69999, 2", "69999, 99", "70001, 1", "99999, 1", "1, 65536"})
    void theReplyIsThatOfADiskThread(long offset, int count) throws IOException {
        fromCache(() -> read(connection, SELF, offset, count)).expectOnly(read(raw, SELF, offset, count));

        Words[] compound = {Ops.putFh(handle), Ops.read(Ops.ANONYMOUS, offset, count)};
        Caller caller = session(connection, "a");
        fromCache(() -> caller.succeeds(compound)).expectOnly(session(raw, "a").succeeds(compound));
        assertThat(counter("cached_reads")).isZero();
    }

    @Test
    void aWholeReadOverRdmaComesFromTheCacheToo() throws IOException {
        byte[] large = random(3 * MIB + 5);
        file("large", large);
        Node remote = own(NfsClient.mount(
                        testbed.client(),
                        direct.rdmaAddress(),
                        "/large",
                        clientOptions().withMountPort(direct.mountAddress().getPort())))
                .root();
        until(() -> {
            long before = cachedReads();
            byte[] copy = new byte[large.length];
            assertThat(remote.read(0, MemorySegment.ofArray(copy))).isEqualTo(large.length);
            assertThat(Arrays.mismatch(copy, large)).isEqualTo(-1);
            return cachedReads() == before + 4;
        });
    }

    @ParameterizedTest
    @CsvSource({"chmod 600", "setfacl -m u:424242:-"})
    void aRightThatIsTakenAwayIsGoneAtOnceAndStaysSo(String command) throws IOException {
        Host.assumeRootWith("setfacl");
        Caller stranger = session(connection, "a");
        stranger.uid = STRANGER;

        Host.sh(command + " \"$1\"", path);

        read(connection, STRANGER, 0, 9).expect(ACCESS_DENIED);
        fromCache(() -> read(connection, STRANGER, 0, 9)).expect(ACCESS_DENIED);
        fromCache(() -> stranger.gets(Nfs4Status.ACCESS, Ops.putFh(handle), Ops.read(Ops.ANONYMOUS, 0, 9)))
                .expectOnly();
    }

    @ParameterizedTest
    @CsvSource({"removed", "replaced", "moved out", "directory moved out", "directory behind a link"})
    void aFileThatHasLeftTheExportIsStaleAtOnce(String how) throws IOException {
        switch (how) {
            case "removed" -> Files.delete(path);
            case "replaced" -> Files.move(file("g", data), path, StandardCopyOption.ATOMIC_MOVE);
            case "moved out" -> Files.move(path, outside.resolve("f"));
            case "directory moved out" -> Files.move(path.getParent(), outside.resolve("d"));
            default -> Files.createSymbolicLink(path.getParent(), Files.move(path.getParent(), outside.resolve("d")));
        }

        read(connection, SELF, 0, 9).expect(STALE);
    }

    @Test
    void newContentsShowAtOnce() throws IOException {
        Files.writeString(path, "new");

        read(connection, SELF, 0, 9).expect(0, true).skip(84).expectOnly(3, true, "new");
    }

    @Test
    void aFileThatHasChangedIsNotTouched() throws IOException {
        LocalVolume volume = (LocalVolume) own(Volume.ofDirectory(export));
        LocalVolume.Reader reader = volume.openReader(own(volume.open(handle)));
        FileTime longAgo = FileTime.fromMillis(1000);
        Files.setAttribute(path, "lastAccessTime", longAgo);
        try (Arena arena = Arena.ofConfined()) {
            assertThat(reader.read(0, arena.allocate(9))).isNull();
        } finally {
            reader.close();
        }
        assertThat(Files.getAttribute(path, "lastAccessTime")).isEqualTo(longAgo);
    }

    @Test
    void dataThatIsNotCachedIsReadWhole() throws IOException {
        Host.sh("sync \"$1\"; dd if=\"$1\" iflag=nocache count=0 status=none", path);

        read(connection, SELF, 0, 65_536)
                .expect(0, true)
                .skip(84)
                .expectOnly(65_536, false, Arrays.copyOf(data, 65_536));
    }

    @Test
    void shareReservationsAndStateIdsStillCount() throws IOException {
        Caller caller = session(connection, "a");
        Words id = caller.stateOf(Ops.putFh(handle), Ops.openCurrent("o", Ops.READ, Ops.BOTH));
        Caller other = session(connection, "b");

        fromCache(() -> caller.succeeds(Ops.putFh(handle), Ops.read(id, 0, 2)))
                .expectOnly(false, Arrays.copyOf(data, 2));
        fromCache(() -> other.gets(Nfs4Status.LOCKED, Ops.putFh(handle), Ops.read(Ops.ANONYMOUS, 0, 2)));
        fromCache(() -> other.gets(Nfs4Status.BAD_STATEID, Ops.putFh(handle), Ops.read(id, 0, 2)));
    }

    @Test
    void aLongRunOfCallsIsAnsweredWhole() throws IOException {
        Words call = Words.call(7, 100_003, 3, 6, SELF, handle, 0L, 4);

        connection.write(Words.of(Collections.nCopies(200, Words.of(0x8000_0000 | call.length(), call))));

        for (int reply = 0; reply < 200; reply++) {
            connection.receive().results(7).expect(0, true).skip(84).expectOnly(4, false, Arrays.copyOf(data, 4));
        }
    }

    @Test
    void theFileIsClosedSoonAndWithTheServer() throws IOException {
        until(() -> Host.openBelow(path.getParent()).isEmpty());
        until(() -> read(connection, SELF, 0, 1).word() == 0
                && !Host.openBelow(path.getParent()).isEmpty());

        direct.close();

        assertThat(Host.openBelow(path.getParent())).isEmpty();
    }

    @Test
    void aCompoundIsLeftToADiskThreadWhileTheStateIsLockedOrLeasesAreDue() {
        AtomicLong now = new AtomicLong();
        ClientTable clients = new ClientTable(null, Duration.ofSeconds(90), Duration.ZERO, new Counters(), now::get);
        Runnable whileLocked = () -> assertThat(CompletableFuture.supplyAsync(() -> clients.tryRun(() -> {}))
                        .join())
                .isFalse();
        assertThat(clients.tryRun(whileLocked)).isTrue();

        now.set(Duration.ofSeconds(1).toNanos());
        assertThat(clients.tryRun(() -> {})).isFalse();
        clients.expire();
        assertThat(clients.tryRun(() -> {})).isTrue();
    }
}
