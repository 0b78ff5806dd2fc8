package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetSocketAddress;
import org.junit.jupiter.api.Test;

class LookUpTest extends OnFakeDevice {
    private static final InetSocketAddress PEER = new InetSocketAddress(HOST, 7);
    private static final ConnectParameters DEFAULTS = ConnectParameters.defaults();

    @Test
    void wrongCallNeverReachesTheProvider() throws RdmaException {
        ConnectionManager manager = device.connectionManager();
        EventQueue events = device.createEventQueue();
        int most = (int) device.capabilities().limit(Limit.LOOK_UP_PRIVATE_DATA);

        assertThatThrownBy(() -> manager.startLookUp(PEER, DEFAULTS.withPrivateData(new byte[most + 1]), events))
                .isInstanceOf(LimitExceededException.class)
                .hasMessageContaining("LOOK_UP_PRIVATE_DATA");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> manager.startLookUp(InetSocketAddress.createUnresolved("peer", 7), DEFAULTS, events))
                .withMessageContaining("not resolved");
        try (Device other = new FakeProvider().open()) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> manager.startLookUp(PEER, DEFAULTS, other.events()))
                    .withMessageContaining("another device");
        }
        device.close();
        assertThatIllegalStateException()
                .isThrownBy(() -> manager.startLookUp(PEER, DEFAULTS, events))
                .withMessageContaining("closed");
    }

    @Test
    void serviceKeepsItsOwnCopyAndBecomesADestination() throws RdmaException {
        byte[] data = {1};
        DatagramService service = new DatagramService(PEER, 42, 9, data);
        AddressHandle path = domain.createAddressHandle(HOST);

        data[0] = 2;
        service.privateData()[0] = 3;

        assertThat(service.privateData()).containsExactly(1);
        assertThat(service.via(path)).isEqualTo(new Destination(path, 42, 9));
    }
}
