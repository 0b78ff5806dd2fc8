package dev.verbena.cli.support;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.util.Properties;
import picocli.CommandLine.IVersionProvider;

/** Gives the line that {@code --version} prints. */
public final class VersionProvider implements IVersionProvider {
    @Override
    public String[] getVersion() throws IOException {
        Properties build = new Properties();
        try (InputStream in = requireNonNull(VersionProvider.class.getResourceAsStream("version.properties"))) {
            build.load(in);
        }
        return new String[] {"verbena " + build.getProperty("version") + " (Java " + Runtime.version() + ")"};
    }
}
