package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.spi.Provider;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.Set;
import org.assertj.core.api.AbstractThrowableAssert;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ProvidersTest {
    private final ClassLoader original = Thread.currentThread().getContextClassLoader();

    @TempDir
    Path folder;

    public static final class Working extends FakeProvider {}

    public static final class Stale extends FakeProvider {
        @Override
        public String name() {
            return "stale";
        }

        @Override
        public int spiVersion() {
            return SPI_VERSION + 1;
        }
    }

    public static final class Unavailable extends FakeProvider {
        @Override
        public String name() {
            return "unavailable";
        }

        @Override
        public List<DeviceInfo> devices() throws RdmaException {
            throw new RdmaException(Reason.DEVICE_UNAVAILABLE, "its library is not installed");
        }
    }

    /** Fails as a provider does that calls a function which the C library lacks. */
    public static final class Crashing extends FakeProvider {
        @Override
        public String name() {
            return "crashing";
        }

        @Override
        public List<DeviceInfo> devices() {
            throw new NoSuchElementException("Symbol not found: dlvsym");
        }
    }

    /** Has a port, as an adapter does, which would otherwise put it first. */
    public static final class LastResort extends FakeProvider {
        @Override
        public String name() {
            return "adapter";
        }

        @Override
        public List<DeviceInfo> devices() throws RdmaException {
            return List.of(new DeviceInfo(
                    name(),
                    "siw0",
                    "iWARP",
                    super.devices().getFirst().capabilities(),
                    Optional.of(new PortInfo(true, "ACTIVE", 1024, List.of()))));
        }

        @Override
        public boolean isLastResort(DeviceInfo device) {
            return true;
        }
    }

    @BeforeEach
    void install() throws IOException {
        install(Stale.class.getName(), "no.such.Provider", Unavailable.class.getName(), Working.class.getName());
    }

    private void install(String... providers) throws IOException {
        Files.write(
                Files.createDirectories(folder.resolve("META-INF/services")).resolve(Provider.class.getName()),
                List.of(providers));
        Thread.currentThread()
                .setContextClassLoader(
                        new URLClassLoader(new URL[] {folder.toUri().toURL()}, original));
    }

    @AfterEach
    void uninstall() {
        Thread.currentThread().setContextClassLoader(original);
    }

    @Test
    void providerOfAnotherSpiVersionIsRefusedByName() {
        List<ThrowingCallable> ways = List.of(() -> Verbena.open("stale"), new Stale()::open);
        for (ThrowingCallable way : ways) {
            assertUnavailable(way)
                    .hasMessageContainingAll(
                            "provider stale",
                            Stale.class.getName(),
                            "built for SPI version " + (Provider.SPI_VERSION + 1),
                            "has version " + Provider.SPI_VERSION);
        }
    }

    @Test
    void brokenProvidersAreListedWithTheirCauseAndHideNoOther() throws RdmaException {
        List<ProviderInfo> providers = Verbena.providers();

        assertThat(providers).extracting(ProviderInfo::name).containsExactly("fake", "unavailable", "stale", "unknown");
        assertThat(providers.get(0).unavailable()).isEmpty();
        assertThat(providers.get(1).unavailable()).contains("its library is not installed");
        assertThat(providers.get(3).unavailable().orElseThrow()).contains("no.such.Provider");
        try (Device device = Verbena.open("fake")) {
            assertThat(device.info().name()).isEqualTo("fake0");
        }
    }

    @Test
    void whatIsListedTwiceIsEqual() throws RdmaException {
        InetAddress host = InetAddress.getLoopbackAddress();
        InetSocketAddress peer = new InetSocketAddress(host, 7);
        try (Device device = Verbena.open("fake")) {
            DeviceInfo listed = Verbena.providers().getFirst().devices().getFirst();
            DeviceInfo other = new DeviceInfo("fake", "fake1", "none", listed.capabilities());

            assertThat(Set.copyOf(Verbena.providers())).hasSize(4).isEqualTo(Set.copyOf(Verbena.providers()));
            assertThat(listed)
                    .isEqualTo(device.info())
                    .hasSameHashCodeAs(device.info())
                    .isNotEqualTo(other);
            assertThat(new Route(listed, host, peer))
                    .isEqualTo(new Route(device.info(), host, peer))
                    .isNotEqualTo(new Route(other, host, peer));
            assertThat(listed.capabilities())
                    .isEqualTo(device.capabilities())
                    .isNotEqualTo(new Capabilities("fake0", Set.of(), Map.of()));
            assertThat(new PortInfo(true, "ACTIVE", 1024, List.of()))
                    .isEqualTo(new PortInfo(true, "ACTIVE", 1024, List.of()))
                    .isNotEqualTo(new PortInfo(true, "ACTIVE", 4096, List.of()));
        }
    }

    @Test
    void missingProviderOrDeviceIsRefusedWithTheChoices() {
        assertUnavailable(() -> Verbena.open("native"))
                .hasMessageContainingAll(
                        "'native' is not installed", "verbena-rdma-core", "choose from: fake", "no.such.Provider");
        assertUnavailable(() -> Verbena.open(DeviceOptions.of("fake").withDevice("fake1")))
                .hasMessage("provider fake has no device 'fake1'; it has [fake0]");
    }

    @Test
    void pinnedDeviceIsTheOnlyOneTried() {
        System.setProperty("verbena.device", "fake1");
        try {
            assertThatThrownBy(() -> Verbena.openFor(new InetSocketAddress(InetAddress.ofLiteral("::1"), 7)))
                    .hasMessage("no device reaches [::1]:7 (none fits -Dverbena.provider and -Dverbena.device)");
            assertUnavailable(() -> Verbena.open(DeviceOptions.defaults().withProvider("fake")))
                    .hasMessageContaining("no device 'fake1'");
        } finally {
            System.clearProperty("verbena.device");
        }
    }

    @Test
    void peerThatNoDeviceReachesGetsEachDevicesReason() {
        assertThatThrownBy(() -> Verbena.resolve(new InetSocketAddress(InetAddress.ofLiteral("::1"), 7)))
                .hasMessage("no device reaches [::1]:7 (fake0: there is no wire)");
    }

    @Test
    void providerThatThrowsWhileListingHidesNoOther() throws IOException {
        install(Crashing.class.getName(), Working.class.getName());

        assertThat(Verbena.providers().getFirst().unavailable().orElseThrow()).contains("dlvsym");
        assertThatThrownBy(() -> Verbena.resolve(new InetSocketAddress(InetAddress.ofLiteral("::1"), 7)))
                .hasMessageContaining("fake0: there is no wire");
    }

    @Test
    void lastResortIsTriedAfterASoftwareDevice() throws IOException {
        install(LastResort.class.getName(), Working.class.getName());

        assertThatThrownBy(() -> Verbena.resolve(new InetSocketAddress(InetAddress.ofLiteral("::1"), 7)))
                .hasMessageEndingWith("(fake0: there is no wire; siw0: there is no wire)");
    }

    private static AbstractThrowableAssert<?, ?> assertUnavailable(ThrowingCallable call) {
        return assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.DEVICE_UNAVAILABLE));
    }
}
