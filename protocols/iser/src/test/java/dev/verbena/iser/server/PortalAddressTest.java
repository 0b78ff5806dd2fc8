package dev.verbena.iser.server;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.common.Admission;
import dev.verbena.common.Counters;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.wire.ChapSecrets;
import dev.verbena.iser.wire.Pdu;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PortalAddressTest {
    @ParameterizedTest
    @CsvSource({"fe80::1%7, [fe80::1]", "2001:db8::1, [2001:db8::1]", "192.0.2.1, 192.0.2.1"})
    void discoveryGivesNoZone(String local, String expected) throws IOException {
        InetSocketAddress address = new InetSocketAddress(InetAddress.ofLiteral(local), 3260);
        LogicalUnits none = new LogicalUnits("iqn.2026-01.test:disk", List.of(), List.of(), false, new Counters());
        Target target = new Target(none, ChapSecrets.NONE, null, () -> 0, 1);
        TextExchange exchange = new TextExchange(
                target,
                new ConnectionOrigin(address, address, false, new Admission.Trusted()),
                new NegotiatedParameters(false),
                true);

        Pdu response = exchange.answer(Pdu.of(Pdu.TEXT, Pdu.FINAL, 1)
                .set(Pdu.Field.TRANSFER_TAG, Pdu.NO_TAG)
                .carrying("SendTargets=All\0".getBytes(UTF_8)));

        assertThat(new String(response.data.toArray(JAVA_BYTE), UTF_8))
                .endsWith("TargetAddress=" + expected + ":3260,1\0");
    }
}
