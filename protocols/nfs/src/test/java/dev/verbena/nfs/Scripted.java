package dev.verbena.nfs;

import java.io.IOException;
import org.junit.jupiter.api.BeforeEach;

/** The base of tests whose client talks to a {@link ScriptedServer}. */
abstract class Scripted extends Served {
    ScriptedServer script;

    @BeforeEach
    final void startScript() throws IOException {
        script = own(new ScriptedServer(server));
    }

    final NfsClient mountScripted() throws IOException {
        return mountScripted("/", NfsClientOptions.defaults());
    }

    final NfsClient mountScripted(String path, NfsClientOptions options) throws IOException {
        return own(NfsClient.mount(
                testbed.client(),
                script.address(),
                path,
                options.overTcp().withMountPort(script.address().getPort())));
    }
}
