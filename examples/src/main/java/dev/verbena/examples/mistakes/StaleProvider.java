package dev.verbena.examples.mistakes;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import java.io.IOException;
import java.util.List;
import java.util.ServiceLoader;

/** A provider and the core disagree on their interface. This one passes its work on to the iWARP provider. */
final class StaleProvider {
    private StaleProvider() {}

    static void faulty() throws IOException {
        Verbena.open(new Stale(), DeviceOptions.defaults()).close();
    }

    static void corrected() throws IOException {
        Verbena.open(new Current(), DeviceOptions.defaults()).close();
    }

    /** What is left of {@link Current} in a jar that was compiled against another release. */
    public static final class Stale extends Current {
        @Override
        public int spiVersion() {
            return 0;
        }
    }

    public static class Current implements Provider {
        @Override
        public int spiVersion() {
            return SPI_VERSION;
        }

        @Override
        public String name() {
            return "backport";
        }

        @Override
        public String description() {
            return "iWARP under another name";
        }

        @Override
        public List<DeviceInfo> devices() throws RdmaException {
            return iwarp().devices();
        }

        @Override
        public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
            return iwarp().open(options, events);
        }

        private static Provider iwarp() {
            return ServiceLoader.load(Provider.class).stream()
                    .map(ServiceLoader.Provider::get)
                    .filter(provider -> provider.name().equals("iwarp"))
                    .findFirst()
                    .orElseThrow();
        }
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, _ -> faulty(), _ -> corrected());
    }
}
