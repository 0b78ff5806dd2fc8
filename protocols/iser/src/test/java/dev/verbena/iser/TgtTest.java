package dev.verbena.iser;

import static dev.verbena.iser.ScriptedTarget.command;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.Addresses;
import dev.verbena.common.Closer;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The initiator against the tgt daemon, on loopback. */
@WithVerbena(simulated = false, provider = "iwarp")
class TgtTest {
    private static final Path TGTD = Path.of("/usr/sbin/tgtd");
    private static final int SIZE = 4 << 20;
    private static final IserClientOptions TCP = IserClientOptions.defaults().overTcp();

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private Testbed testbed;
    private InetSocketAddress portal;
    private Path image;
    private Process daemon;

    @BeforeEach
    void serve(Testbed given) throws Exception {
        assumeTrue(
                Files.isExecutable(TGTD)
                        && Files.getAttribute(folder, "unix:uid").equals(0),
                "this needs root and tgt");
        testbed = given;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            portal = (InetSocketAddress) free.getLocalSocketAddress();
        }
        image = Files.write(folder.resolve("image"), new byte[SIZE]);
        closer.add(this::stop);
        start();
    }

    private void start() throws Exception {
        daemon = launch(TGTD + " -f --iscsi portal=" + Addresses.format(portal));
        until(() -> tgtadm("show --mode system").onExit().join().exitValue() == 0);
        configure("new --mode target --tid 1 -T " + Served.NAME);
        configure("new --mode logicalunit --tid 1 --lun 1 -b " + image);
        configure("bind --mode target --tid 1 -I 127.0.0.1");
    }

    private void stop() {
        daemon.destroyForcibly().onExit().join();
    }

    private Process launch(String command) {
        ProcessBuilder builder = new ProcessBuilder(command.split(" "))
                .redirectErrorStream(true)
                .redirectOutput(
                        ProcessBuilder.Redirect.appendTo(folder.resolve("log").toFile()));
        builder.environment().put("TGT_IPC_SOCKET", folder.resolve("socket").toString());
        return assertDoesNotThrow(builder::start);
    }

    private Process tgtadm(String operation) {
        return launch(TGTD.resolveSibling("tgtadm") + " --lld iscsi --op " + operation);
    }

    private void configure(String operation) throws Exception {
        assertThat(tgtadm(operation).waitFor())
                .as(Files.readString(folder.resolve("log")))
                .isZero();
    }

    @AfterEach
    void closeAll() {
        closer.close();
    }

    private IserClient logIn() throws IOException {
        return closer.add(IserClient.logIn(testbed.client(), portal, Served.NAME, TCP));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ImmediateData=Yes",
                "ImmediateData=No MaxRecvDataSegmentLength=512",
                "MaxBurstLength=512 FirstBurstLength=512 MaxXmitDataSegmentLength=512",
                "InitialR2T=No MaxQueueCmd=1",
                "HeaderDigest=CRC32C DataDigest=CRC32C"
            })
    void dataGoesThereAndBackOnAnyTerms(String terms) throws Exception {
        for (String term : terms.split(" ", -1)) {
            configure("update --mode target --tid 1 --name " + term.replace("=", " --value "));
        }
        assertThat(IserClient.discover(testbed.client(), portal, TCP)).containsExactly(Served.NAME);
        RemoteDisk disk = logIn().disk(1);
        for (int size : List.of(512, 1024, 8704, (2 << 20) + 512)) {
            byte[] data = Served.random(size);
            disk.write(0, MemorySegment.ofArray(data));
            disk.flush();
            assertThat(Arrays.copyOf(Files.readAllBytes(image), size)).isEqualTo(data);
            byte[] back = new byte[size];
            disk.read(0, MemorySegment.ofArray(back));
            assertThat(back).isEqualTo(data);
        }
    }

    @Test
    void aHighLunIsFoundAndAThinDiskDiscards() throws Exception {
        Path thin = Files.write(folder.resolve("thin"), Served.random(SIZE));
        IserClient client = logIn();
        RemoteDisk first = client.disk(1);
        configure("new --mode logicalunit --tid 1 --lun 300 -b " + thin);
        configure("update --mode logicalunit --tid 1 --lun 300 --params thin_provisioning=1");
        Scripted.roundTrip(first);
        assertThat(client.luns()).containsExactly(1, 300);
        client.disk(300).discard(512, 1 << 20);
        byte[] expected = Served.random(SIZE);
        Arrays.fill(expected, 512, 512 + (1 << 20), (byte) 0);
        assertThat(Files.readAllBytes(thin)).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFlushAfterARestartFailsIfTheDiskCaches(boolean caches) throws Exception {
        if (!caches) {
            configure(
                    "update --mode logicalunit --tid 1 --lun 1 --params mode_page=8:0:18:0x10:0:0xff:0xff:0:0:0xff:0xff:0xff:0xff:0x80:0x14:0:0:0:0:0:0");
        }
        RemoteDisk disk = logIn().disk(1);
        disk.write(0, Scripted.blocks(1, 1));
        stop();
        start();
        if (caches) {
            assertThatIOException().isThrownBy(disk::flush).withMessageContaining("may have restarted");
            disk.write(0, Scripted.blocks(1, 1));
        }
        disk.flush();
    }

    @Test
    void aLoginWaitsForATargetThatIsOffline() throws Exception {
        configure("update --mode target --tid 1 --name state --value offline");
        assertThatIOException()
                .isThrownBy(() -> IserClient.logIn(
                        testbed.client(), portal, Served.NAME, TCP.withLoginTimeout(Duration.ofSeconds(2))))
                .withMessageContaining("status 030");
        FutureTask<Void> login = Scripted.inBackground(() -> Scripted.roundTrip(logIn().disk(1)));
        configure("update --mode target --tid 1 --name state --value ready");
        login.get();
    }
}
