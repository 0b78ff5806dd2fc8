package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.common.Log;
import dev.verbena.iser.wire.Names;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A session that asks for the names and the portals of the targets (RFC 7143, appendix C). */
public final class Discovery {
    private static final int MAX_BYTES = 4 << 20;

    private Text answer = new Text();

    Discovery() {}

    public static List<String> run(Device device, Plan plan) throws IOException {
        Discovery discovery = new Discovery();
        try (ProtectionDomain domain = device.createProtectionDomain();
                Line _ = new Connector(device, domain, plan.loginTimeout())
                        .open(plan, Handshake.newSessionId(), discovery::ask)) {
            return discovery.answer.all("TargetName").stream()
                    .filter(Names::isUsable)
                    .distinct()
                    .toList();
        }
    }

    void ask(Line line) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        Pdu request = request(Pdu.NO_TAG)
                .carrying(new Text().add("SendTargets", "All").toBytes());
        for (boolean more = true; more; ) {
            Pdu response = line.exchange(request, Pdu.TEXT_RESPONSE);
            if (text.size() + response.dataLength() > MAX_BYTES) {
                throw new ProtocolException("its list of targets is longer than " + MAX_BYTES + " bytes");
            }
            text.writeBytes(response.data.toArray(JAVA_BYTE));
            more = !response.has(Pdu.FINAL);
            request = request(response.get(Pdu.Field.TRANSFER_TAG)).setLun(response.lun());
        }
        answer = Text.parse(text.toByteArray());
        if (answer.find("SendTargets").isPresent()) {
            throw new ProtocolException("it will not list its targets: " + Log.printable(answer.get("SendTargets")));
        }
        try {
            line.exchange(Line.logoutRequest(), Pdu.LOGOUT_RESPONSE);
            line.linger();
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
                    portals.add(Redirect.portalOf(pair.getValue(), from));
                }
            } catch (ProtocolException unusable) {
                // Another may do.
            }
        }
        return portals;
    }

    private static Pdu request(int transferTag) {
        return Pdu.of(Pdu.TEXT, Pdu.FINAL, Line.OWN_TAG).set(Pdu.Field.TRANSFER_TAG, transferTag);
    }
}
