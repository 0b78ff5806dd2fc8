package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.spi.AddressHandleDriver;
import java.net.InetAddress;

/** The path that datagrams take to one host or multicast group. Closing is refused while a posted Send uses it. */
public final class AddressHandle extends RefCounted {
    final AddressHandleDriver driver;

    private final InetAddress address;

    AddressHandle(ProtectionDomain domain, InetAddress address) throws RdmaException {
        super(domain, null);
        this.address = requireNonNull(address);
        this.driver = domain.driver.createAddressHandle(address);
    }

    public InetAddress address() {
        return address;
    }

    @Override
    void destroy() {
        driver.close();
    }

    @Override
    public String toString() {
        return "address handle for " + Addresses.format(address);
    }
}
