package dev.verbena.iser;

class ClientOverTcpTest extends ClientTest {
    @Override
    IserClientOptions options() {
        return IserClientOptions.defaults().overTcp();
    }
}
