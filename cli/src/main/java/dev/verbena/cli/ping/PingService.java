package dev.verbena.cli.ping;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.RdmaEndpoint;
import dev.verbena.cli.support.ThreadPerClientServer;
import java.io.IOException;
import java.net.ProtocolException;

/** The server's half of rping: Read the client's text, then Write it back. */
record PingService(Device device, long maxSize) implements ThreadPerClientServer.Service {
    static final int MAX_CLIENTS = 64;

    @Override
    public String serve(ConnectRequest request) throws IOException {
        long pings = 0;
        try (RdmaEndpoint endpoint = PingChannel.newLink(device)) {
            PingChannel channel = new PingChannel(endpoint);
            Region text = endpoint.allocate(1);
            request.accept(endpoint.queuePair, PingChannel.PARAMETERS.withTimeout(RdmaEndpoint.stallLimit()));
            while (true) {
                RemoteRegion source = checkSource(channel.receiveWithoutLimit());
                if (source.length() > text.length()) {
                    text.close();
                    text = endpoint.allocate(source.length());
                }
                channel.read(source, text);
                channel.sendGoAhead();
                long length = lengthWithNul(text, source.length());
                channel.write(text, length, checkSink(channel.receive(), length));
                pings++;
                channel.sendGoAhead();
            }
        } catch (RdmaException e) {
            if (e.reason() != Reason.DISCONNECTED) {
                throw e;
            }
            return pings + (pings == 1 ? " ping" : " pings");
        }
    }

    private RemoteRegion checkSource(RemoteRegion source) throws ProtocolException {
        if (source.length() < 1 || source.length() > maxSize) {
            throw new ProtocolException(
                    "it advertised " + source.length() + " bytes; this server takes from 1 to " + maxSize);
        }
        return source;
    }

    private static RemoteRegion checkSink(RemoteRegion sink, long length) throws ProtocolException {
        if (sink.length() < length) {
            throw new ProtocolException("it advertised " + sink.length() + " bytes for an answer of " + length);
        }
        return sink;
    }

    /** rping answers with the text up to and including its first NUL. One that has none goes back whole. */
    private static long lengthWithNul(Region text, long length) {
        for (long at = 0; at < length; at++) {
            if (text.segment().get(JAVA_BYTE, at) == 0) {
                return at + 1;
            }
        }
        return length;
    }
}
