package dev.verbena.iser.client;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.iser.wire.Names;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;

/** A session that asks for the names of the targets (RFC 7143, appendix C). */
public final class Discovery {
    private Discovery() {}

    public static List<String> run(Device device, Plan plan) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        try (ProtectionDomain domain = device.createProtectionDomain();
                Line _ = Line.open(
                        device, domain, plan, Handshake.newSessionId(), plan.loginTimeout(), line -> ask(line, text))) {
            return Text.parse(text.toByteArray()).all("TargetName").stream()
                    .filter(Names::isUsable)
                    .toList();
        }
    }

    private static void ask(Line line, ByteArrayOutputStream text) throws IOException {
        Pdu request = request(Pdu.NO_TAG)
                .carrying(new Text().add("SendTargets", "All").toBytes());
        for (boolean more = true; more; ) {
            Pdu response = line.exchange(request, Pdu.TEXT_RESPONSE);
            Text.collect(response, text);
            more = !response.has(Pdu.FINAL);
            request = request(response.get(Pdu.Field.TRANSFER_TAG)).setLun(response.lun());
        }
        try {
            line.exchange(Line.logOut(), Pdu.LOGOUT_RESPONSE);
            line.linger();
        } catch (IOException closedAtOnce) {
            // The answer is whole.
        }
    }

    private static Pdu request(int transferTag) {
        return Pdu.of(Pdu.TEXT, Pdu.FINAL, Line.OWN_TAG).set(Pdu.Field.TRANSFER_TAG, transferTag);
    }
}
