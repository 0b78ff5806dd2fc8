package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import org.dcache.oncrpc4j.rpc.OncRpcClient;
import org.dcache.oncrpc4j.rpc.OncRpcProgram;
import org.dcache.oncrpc4j.rpc.OncRpcSvc;
import org.dcache.oncrpc4j.rpc.OncRpcSvcBuilder;
import org.dcache.oncrpc4j.rpc.RpcAuthTypeUnix;
import org.dcache.oncrpc4j.rpc.RpcCall;
import org.dcache.oncrpc4j.rpc.net.IpProtocolType;
import org.dcache.oncrpc4j.xdr.XdrInt;
import org.dcache.oncrpc4j.xdr.XdrString;
import org.dcache.oncrpc4j.xdr.XdrVoid;
import org.junit.jupiter.api.Test;

/** RFC 5531 over TCP. */
class RpcTest extends Served {
    @Test
    void whatIsNotServedIsRefusedByName() throws IOException {
        raw.exchange(Words.of(1, 0, 3, 100_003, 3, 0, 0, 0, 0, 0)).expectOnly(1, 1, 1, 0, 2, 2);
        raw.exchange(Words.call(2, 100_021, 3, 0, 0)).expectOnly(2, 1, 0, 0, 0, 1);
        raw.exchange(Words.call(3, 100_005, 1, 0, 0)).expectOnly(3, 1, 0, 0, 0, 2, 3, 3);
        raw.exchange(Words.call(4, 100_003, 3, 22, 0)).expectOnly(4, 1, 0, 0, 0, 3);
        raw.exchange(Words.call(5, 100_003, 3, -1, 0)).expectOnly(5, 1, 0, 0, 0, 3);
        raw.exchange(Words.of(6, 0, 2, 100_003, 3, 0, 6, "gss", 0, 0)).expectOnly(6, 1, 1, 1, 1);
        raw.exchange(Words.of(
                        7,
                        0,
                        2,
                        100_003,
                        3,
                        0,
                        1,
                        Words.of(0, "", 0, 0, 17, Collections.nCopies(17, 0)).rest(),
                        0,
                        0))
                .expectOnly(7, 1, 1, 1, 1);
    }

    @Test
    void everyTruncationOfACallIsGarbageAndDoesNothing() throws IOException {
        byte[] arguments = Words.of(root.handle(), "new", 0, true, 0644, 0, 0, true, 5L, 0, 2, 1, 1)
                .rest();
        for (int length = 0; length < arguments.length; length++) {
            raw.exchange(Words.call(length, 100_003, 3, 8, SELF, new Words(Arrays.copyOf(arguments, length))))
                    .expectOnly(length, 1, 0, 0, 0, 4);
        }
        raw.exchange(Words.call(1, 100_003, 3, 7, SELF, root.handle(), 0L, -1, 0, -1))
                .expectOnly(1, 1, 0, 0, 0, 4);
        assertThat(export).isEmptyDirectory();
    }

    @Test
    void aRecordMayComeInFragments() throws IOException {
        Words call = Words.call(9, 100_003, 3, 1, SELF, root.handle());
        raw.write(Words.of(5, new Words(call.take(5)), 0, 7, new Words(call.take(7))));
        raw.exchange(call).results(9).expect(0, 2);
    }

    @Test
    void anOversizedRecordEndsThatConnectionAlone() throws IOException {
        raw.write(Words.of(-1));
        assertThatIOException().isThrownBy(raw::receive);
        assertThat(counter("connections_dropped")).isOne();
        connect().nfs(Procedure.NULL).expectOnly();
    }

    @Test
    void aClientThatNeverReadsHoldsUpNoOther() throws IOException {
        file("f", new byte[MIB]);
        FileHandle file = handle("f");
        for (int xid = 0; xid < 200; xid++) {
            raw.send(Words.call(xid, 100_003, 3, 6, SELF, file, 0L, MIB));
        }
        until(() -> counter("buffers_open") == 16);
        assertThat(download(client.open(file))).hasSize(MIB);
        raw.close();
        until(() -> counter("buffers_open") == 0);
    }

    @Test
    void theClientAsksRpcbindWhereMountIs() throws Exception {
        int port = server.mountAddress().getPort();
        OncRpcSvc rpcbind = new OncRpcSvcBuilder()
                .withTCP()
                .withBindAddress("127.0.0.1")
                .withPort(0)
                .withoutAutoPublish()
                .withSameThreadIoStrategy()
                .withRpcService(
                        new OncRpcProgram(100_000, 3),
                        call -> call.reply(new XdrString("127.0.0.1." + (port >> 8) + "." + (port & 255))))
                .build();
        rpcbind.start();
        own(rpcbind::stop);
        NfsClientOptions options = NfsClientOptions.defaults()
                .withRpcbindPort(
                        rpcbind.getInetSocketAddress(IpProtocolType.TCP).getPort());
        assertThat(own(NfsClient.mount(testbed.client(), server.rdmaAddress(), "/", options))
                        .root()
                        .handle())
                .isEqualTo(root.handle());
    }

    @Test
    void anotherRpcLibraryIsUnderstood() throws Exception {
        OncRpcClient other = own(new OncRpcClient(server.mountAddress(), IpProtocolType.TCP));
        RpcCall mount =
                new RpcCall(100_005, 3, new RpcAuthTypeUnix(SELF, SELF, new int[] {1, 2}, 0, "host"), other.connect());
        XdrInt status = new XdrInt(-1);
        mount.call(1, new XdrString("/"), status);
        assertThat(status.intValue()).isZero();
        mount.call(1, new XdrString("/absent"), status);
        assertThat(status.intValue()).isEqualTo(2);
        assertThatIOException()
                .isThrownBy(() -> mount.call(1, XdrVoid.XDR_VOID, status))
                .withMessageContaining("GARBAGE_ARGS");
    }
}
