package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.common.Log;
import dev.verbena.iser.wire.IscsiNames;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.TargetAddress;
import dev.verbena.iser.wire.TextParameters;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A session that asks for the names and the portals of the targets (RFC 7143, appendix C). */
public final class DiscoverySession {
    private static final int MAX_BYTES = 4 << 20;

    private TextParameters answer = new TextParameters();

    public static List<String> run(Device device, InitiatorConfig config) throws IOException {
        DiscoverySession discovery = new DiscoverySession();
        try (ProtectionDomain domain = device.createProtectionDomain();
                InitiatorConnection _ = new LoginConnector(device.nextWorker(), domain, config.loginTimeout())
                        .open(config, InitiatorLogin.newIsid(), discovery::ask)) {
            return discovery.answer.pairs().stream()
                    .filter(pair -> pair.getKey().equals("TargetName"))
                    .map(Map.Entry::getValue)
                    .filter(IscsiNames::isUsable)
                    .distinct()
                    .toList();
        }
    }

    void ask(InitiatorConnection connection) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        Pdu request = request(Pdu.NO_TAG)
                .carrying(new TextParameters().add("SendTargets", "All").toBytes());
        for (boolean more = true; more; ) {
            Pdu response = connection.exchange(request, Pdu.TEXT_RESPONSE);
            if (text.size() + response.dataLength() > MAX_BYTES) {
                throw new ProtocolException("its list of targets is longer than " + MAX_BYTES + " bytes");
            }
            text.writeBytes(response.data.toArray(JAVA_BYTE));
            more = !response.has(Pdu.FINAL);
            request = request(response.get(Pdu.Field.TRANSFER_TAG)).setLun(response.lun());
        }
        answer = TextParameters.parse(text.toByteArray());
        if (answer.has("SendTargets")) {
            throw new ProtocolException("it will not list its targets: " + Log.printable(answer.get("SendTargets")));
        }
        try {
            connection.exchange(InitiatorConnection.logoutRequest(), Pdu.LOGOUT_RESPONSE);
            connection.linger();
        } catch (IOException closedAtOnce) {
            // The answer is whole.
        }
    }

    /** Returns the usable ones among the first few portals of a target. {@code from} is the portal that has answered. */
    List<InetSocketAddress> portalsOf(String target, InetSocketAddress from, int limit) {
        List<InetSocketAddress> portals = new ArrayList<>();
        String name = "";
        int left = limit;
        for (Map.Entry<String, String> pair : answer.pairs()) {
            name = pair.getKey().equals("TargetName") ? pair.getValue() : name;
            try {
                if (pair.getKey().equals("TargetAddress") && name.equalsIgnoreCase(target) && left-- > 0) {
                    portals.add(TargetAddress.parse(pair.getValue(), from));
                }
            } catch (ProtocolException unusable) {
                // Another may do.
            }
        }
        return portals;
    }

    private static Pdu request(int transferTag) {
        return Pdu.of(Pdu.TEXT, Pdu.FINAL, InitiatorConnection.OWN_TAG).set(Pdu.Field.TRANSFER_TAG, transferTag);
    }
}
