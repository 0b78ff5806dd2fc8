package dev.verbena.nfs;

import static dev.verbena.nfs.ScriptedServer.MOUNT;
import static dev.verbena.nfs.ScriptedServer.refusal;
import static dev.verbena.nfs.ScriptedServer.results;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.nfs.ScriptedServer.Received;
import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The client follows the answers by which a server asks for another way. */
class OtherServersTest extends Scripted {
    private static final int MNT = 1;
    private static final int EXPORT = 5;
    private static final int RPCBIND = 100_000;
    private static final int PROC_UNAVAIL = 3;

    private void announce(int transfer, int listing, int properties) {
        script.on(
                Procedure.FSINFO,
                _ -> results(0, false, transfer, transfer, 1, transfer, transfer, 1, listing, -1L, 1L, properties));
    }

    private static Words behindHandle(Received call) {
        Words arguments = call.arguments();
        arguments.opaque();
        return arguments;
    }

    private static Words failure(NfsStatus status) {
        return results(status.code(), 0, 0);
    }

    private void assertCopiesBothWays(Node file, Path path, int size) throws IOException {
        byte[] data = random(size);
        file.write(0, MemorySegment.ofArray(data));
        assertThat(path).hasBinaryContent(data);
        byte[] back = new byte[size + 1];
        assertThat(file.read(0, MemorySegment.ofArray(back))).isEqualTo(size);
        assertThat(Arrays.copyOf(back, size)).isEqualTo(data);
    }

    private List<String> makeFiles(int count) throws IOException {
        List<String> names = IntStream.range(0, count).mapToObj(n -> "file" + n).toList();
        for (String name : names) {
            file(name, "abc");
        }
        return names;
    }

    private static List<String> list(NfsClient nfs) throws IOException {
        List<String> names = new ArrayList<>();
        nfs.list(nfs.root(), (name, file) -> {
            assertThat(file.orElseThrow().size()).isEqualTo(3);
            names.add(name.toString());
        });
        return names;
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1001})
    void smallMaximaAreKept(int maximum) throws IOException {
        announce(maximum, 0, 0x1B);
        Path path = file("f", "");
        assertCopiesBothWays(mountScripted().find("f"), path, 40_000);
        for (Procedure procedure : List.of(Procedure.READ, Procedure.WRITE)) {
            assertThat(script.callsOf(procedure).stream()
                            .mapToInt(call -> behindHandle(call).skip(8).word())
                            .max())
                    .hasValue(maximum == 0 ? 4096 : maximum);
        }
    }

    @Test
    void shortReadsAndWritesGoOnWhereTheyEnded() throws IOException {
        script.on(Procedure.READ, call -> {
            Words in = call.arguments();
            return call.forwardWith(in.opaque(), in.hyper(), Math.min(in.word(), 999));
        });
        script.on(Procedure.WRITE, call -> {
            Words in = call.arguments();
            Words start = Words.of(in.opaque(), in.hyper());
            int count = Math.min(in.word(), 777);
            return call.forwardWith(start, count, in.word(), Arrays.copyOf(in.opaque(), count));
        });
        Path path = file("f", "");
        assertCopiesBothWays(mountScripted().find("f"), path, 5000);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void whatIsLessThanFileSyncIsCommitted(int committed) throws IOException {
        script.on(Procedure.WRITE, _ -> results(0, false, false, 1, committed, 7L));
        script.on(Procedure.COMMIT, _ -> results(0, false, false, 7L));
        file("f", "");
        mountScripted().find("f").write(0, bytes("x"));
        assertThat(script.callsOf(Procedure.COMMIT)).hasSize(committed == 2 ? 0 : 1);
    }

    @Test
    void aVerifierThatKeepsChangingIsMetWithStableWrites() throws IOException {
        AtomicLong verifiers = new AtomicLong();
        script.on(Procedure.COMMIT, _ -> results(0, false, false, verifiers.incrementAndGet()));
        Path path = file("f", "");
        assertCopiesBothWays(mountScripted().find("f"), path, MIB + 1);
        assertThat(verifiers).hasValue(2);

        script.on(Procedure.WRITE, _ -> results(0, false, false, 1, 0, 0L));
        Node file = mountScripted().find("f");
        assertThatIOException().isThrownBy(() -> file.write(0, bytes("x"))).withMessageContaining("10 times");
    }

    @Test
    void aBusyServerIsAskedAgainWithANewXidUntilThePatienceEnds() throws IOException {
        Path path = file("f", "");
        for (Procedure procedure : List.of(Procedure.LOOKUP, Procedure.READ, Procedure.WRITE)) {
            AtomicInteger calls = new AtomicInteger();
            script.on(procedure, call -> calls.getAndIncrement() == 0 ? failure(NfsStatus.TRY_LATER) : call.forward());
        }
        assertCopiesBothWays(mountScripted().find("f"), path, 10);
        assertThat(script.callsOf(Procedure.WRITE).stream()
                        .map(call -> call.xid)
                        .distinct())
                .hasSize(2);

        NfsClient hasty = mountScripted("/", NfsClientOptions.defaults().withPatience(Duration.ofSeconds(2)));
        script.on(Procedure.GETATTR, _ -> failure(NfsStatus.TRY_LATER));
        assertFails(NfsStatus.TRY_LATER, hasty.root()::attributes);
    }

    @ParameterizedTest
    @ValueSource(ints = {PROC_UNAVAIL, 10_004, 10_005})
    void withoutReaddirplusItListsAndAsksForAttributes(int answer) throws IOException {
        script.on(Procedure.READDIRPLUS, _ -> answer == PROC_UNAVAIL ? refusal(answer) : results(answer, false));
        List<String> names = makeFiles(3);
        assertThat(list(mountScripted())).containsExactlyInAnyOrderElementsOf(names);
    }

    @Test
    void aListingHasThePreferredSizeUnlessThatIsTooSmall() throws IOException {
        announce(MIB, 1024, 0x1B);
        script.on(
                Procedure.READDIRPLUS,
                call -> behindHandle(call).skip(20).word() < 4096 ? failure(NfsStatus.TOO_SMALL) : call.forward());
        List<String> names = makeFiles(3);
        assertThat(list(mountScripted())).containsExactlyInAnyOrderElementsOf(names);
        assertThat(script.callsOf(Procedure.READDIRPLUS))
                .extracting(call -> behindHandle(call).skip(20).word())
                .containsExactly(1024, 2048, 4096);
    }

    @Test
    void afterABadCookieEachNameComesOnce() throws IOException {
        announce(MIB, 1024, 0x1B);
        AtomicInteger calls = new AtomicInteger();
        script.on(
                Procedure.READDIRPLUS,
                call -> calls.incrementAndGet() == 3 ? failure(NfsStatus.BAD_COOKIE) : call.forward());
        List<String> names = makeFiles(40);
        NfsClient nfs = mountScripted();
        assertThat(list(nfs)).containsExactlyInAnyOrderElementsOf(names);

        script.on(
                Procedure.READDIRPLUS,
                call -> behindHandle(call).hyper() == 0 ? call.forward() : failure(NfsStatus.BAD_COOKIE));
        assertFails(NfsStatus.BAD_COOKIE, () -> list(nfs));
    }

    @Test
    void aListingGoesOnBehindACookieWhoseVerifierItLacks() throws IOException {
        script.on(Procedure.READDIR, call -> {
            Words in = behindHandle(call);
            if (in.hyper() != 0 && in.hyper() != 7) {
                return failure(NfsStatus.BAD_COOKIE);
            }
            return results(0, false, 7L, true, 1L, "a", 10L, true, 2L, "b", 20L, false, true);
        });
        NfsClient nfs = mountScripted();
        List<FileName> names = new ArrayList<>();
        nfs.root().list(10, (name, _, _) -> names.add(name));
        assertThat(names).containsExactly(name("b"));
        assertFails(NfsStatus.BAD_COOKIE, () -> nfs.open(nfs.root().handle()).list(15, (_, _, _) -> true));
    }

    @Test
    void aFileIsMadeWithoutAnExclusiveCreateAndWithoutAHandleInTheReply() throws IOException {
        script.on(Procedure.CREATE, call -> {
            Words in = behindHandle(call);
            in.opaque();
            if (in.word() == 2) {
                return failure(NfsStatus.NOT_SUPPORTED);
            }
            call.forward();
            return results(0, false, false, false, false);
        });
        Node made = mountScripted().root().create(name("f"), NewFile.of(FileType.REGULAR));
        assertThat(made.handle()).isEqualTo(handle("f"));
        assertThat(modeOf(export.resolve("f"))).isEqualTo(0644);
    }

    @Test
    void aCreateThatARestartedServerRunsTwiceFindsItsOwnFileAndNoOther() throws IOException {
        script.on(Procedure.CREATE, call -> {
            call.forward();
            return failure(NfsStatus.EXISTS);
        });
        Node top = mountScripted().root();
        assertThat(top.create(name("f"), NewFile.of(FileType.REGULAR)).handle()).isEqualTo(handle("f"));
        assertFails(NfsStatus.EXISTS, () -> top.create(name("f"), NewFile.of(FileType.REGULAR)));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, PROC_UNAVAIL})
    void aServerWithoutNfsaclHasNoAcls(int answer) throws IOException {
        script.on(100_227, 1, _ -> refusal(answer));
        script.on(100_227, 2, _ -> refusal(answer));
        file("f", "");
        Node file = mountScripted().find("f");
        assertThat(file.acl(AclType.ACCESS)).isEmpty();
        assertFails(NfsStatus.NOT_SUPPORTED, () -> file.setAcl(AclType.ACCESS, new byte[0]));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/", "/a", "/a/b", "/a/b/f"})
    void thePathIsMountedAtWhicheverDepthIsAllowed(String allowed) throws IOException {
        file("a/b/f", "abc");
        FileHandle handle = handle(allowed);
        script.on(MOUNT, MNT, call -> call.arguments().text().equals(allowed) ? results(0, handle, 1, 1) : results(13));
        assertThat(mountScripted("/a/b/f", clientOptions()).root().handle()).isEqualTo(handle("a/b/f"));
        script.on(MOUNT, EXPORT, _ -> refusal(PROC_UNAVAIL));
        assertThat(mountScripted("/a/b/f", clientOptions()).root().handle()).isEqualTo(handle("a/b/f"));
    }

    @Test
    void theFlavorIsOneThatTheExportLists() throws IOException {
        int kerberos = 390_003;
        script.on(MOUNT, MNT, _ -> results(0, root.handle(), 3, kerberos, 0, 1));
        mountScripted();
        assertThat(script.callsOf(Procedure.FSINFO).getLast().flavor).isOne();
        script.on(MOUNT, MNT, _ -> results(0, root.handle(), 2, kerberos, 0));
        mountScripted();
        assertThat(script.callsOf(Procedure.FSINFO).getLast().flavor).isZero();
        script.on(MOUNT, MNT, _ -> results(0, root.handle(), 1, kerberos));
        assertThatIOException().isThrownBy(this::mountScripted).withMessageContainingAll("Kerberos", "sec=sys");
    }

    @Test
    void eachWayToRefuseAPortNamesTheRemedy() {
        script.on(Procedure.FSINFO, _ -> failure(NfsStatus.NOT_OWNER));
        assertThatIOException().isThrownBy(this::mountScripted).withMessageContaining("'insecure'");
        script.on(MOUNT, MNT, _ -> results(13));
        assertThatIOException().isThrownBy(this::mountScripted).withMessageContaining("'insecure'");
        script.on(MOUNT, MNT, _ -> Words.of(1, 1, 5));
        assertThatIOException().isThrownBy(this::mountScripted).withMessageContaining("'insecure'");
    }

    @Test
    void aProcessThatMayComesFromAReservedPortAsAnyUser() throws IOException {
        assumeTrue(SELF == 0, "it takes root");
        mountScripted("/", NfsClientOptions.defaults().withUser(STRANGER, STRANGER));
        assertThat(script.received).allMatch(call -> call.from.getPort() < 1024);
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3, 4})
    void anyVersionOfRpcbindIsAskedAndEveryConnectionComesFromTheBoundAddress(int version) throws IOException {
        int port = script.address().getPort();
        script.on(RPCBIND, 3, call -> {
            if (call.version != version) {
                return refusal(2, version, version);
            }
            if (version == 2) {
                call.arguments().expectOnly(MOUNT, 3, 6, 0);
                return results(port);
            }
            return results("127.0.0.1." + (port >> 8) + "." + (port & 255));
        });
        InetAddress bound = InetAddress.ofLiteral("127.0.0.5");
        own(NfsClient.mount(
                own(Verbena.open(DeviceOptions.of("iwarp").withLocalAddress(bound))),
                script.address(),
                "/",
                NfsClientOptions.defaults().overTcp().withRpcbindPort(port)));
        assertThat(script.received).allMatch(call -> call.from.getAddress().equals(bound));
        assertThat(script.received.stream().map(call -> call.program).distinct())
                .containsExactly(RPCBIND, MOUNT, ScriptedServer.NFS);
    }
}
