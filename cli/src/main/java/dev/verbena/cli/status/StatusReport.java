package dev.verbena.cli.status;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.verbena.Addresses;
import dev.verbena.cli.support.Output;
import dev.verbena.iser.IserSession;
import dev.verbena.nfs.NfsServerStatus;
import java.io.IOException;
import java.io.Writer;
import java.math.BigInteger;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;

/** Writes a server's status as flat JSON objects, one a line, grouped by their {@code type}. */
public final class StatusReport {
    /** A handle of a directory's volume in format 1, which docs/nfs.md describes, has the inode number here. */
    private static final int INODE_AT = 8;

    private final Writer out;

    StatusReport(Writer out) {
        this.out = out;
    }

    void addServer(String protocol, InetSocketAddress address) throws IOException {
        add("server", json -> {
            json.writeStringField("protocol", protocol);
            json.writeStringField("address", Addresses.format(address));
            json.writeNumberField("pid", ProcessHandle.current().pid());
        });
    }

    public void add(NfsServerStatus status) throws IOException {
        for (NfsServerStatus.Connection connection : status.connections()) {
            add("connection", json -> {
                writePeer(json, connection.address(), connection.idle());
                json.writeStringField("transport", connection.transport());
            });
        }
        for (NfsServerStatus.Client client : status.clients()) {
            add("client", client, json -> {
                writePeer(json, client.address(), client.idle());
                json.writeNumberField("opens", client.opens());
                json.writeNumberField("locks", client.locks().size());
                json.writeStringField("name", client.name());
            });
        }
        for (NfsServerStatus.Client client : status.clients()) {
            for (NfsServerStatus.Session session : client.sessions()) {
                add("session", client, json -> {
                    json.writeStringField("session", session.id());
                    json.writeNumberField("slots", session.slots());
                });
            }
        }
        for (NfsServerStatus.Client client : status.clients()) {
            for (NfsServerStatus.Lock lock : client.locks()) {
                add("lock", client, json -> writeLock(json, lock));
            }
        }
    }

    private static void writeLock(JsonGenerator json, NfsServerStatus.Lock lock) throws IOException {
        writeUnsigned(json, "inode", ByteBuffer.wrap(lock.file().toBytes()).getLong(INODE_AT));
        json.writeStringField("mode", lock.exclusive() ? "write" : "read");
        writeUnsigned(json, "first", lock.first());
        if (lock.last() == -1) {
            json.writeNullField("last");
        } else {
            writeUnsigned(json, "last", lock.last());
        }
        json.writeStringField("owner", lock.owner());
    }

    public void add(List<IserSession> sessions) throws IOException {
        for (IserSession session : sessions) {
            add("session", json -> {
                writePeer(json, session.address(), session.idle());
                json.writeStringField("transport", session.transport());
                json.writeStringField("kind", session.discovery() ? "discovery" : "normal");
                json.writeNumberField("commands", session.commands());
                json.writeStringField("isid", HexFormat.of().toHexDigits(session.isid(), 12));
                json.writeStringField("initiator", session.initiator());
            });
        }
    }

    /** Tells the reader that the server has not stopped halfway. */
    void end() throws IOException {
        out.append('\n').flush();
    }

    private static void writePeer(JsonGenerator json, InetSocketAddress address, Duration idle) throws IOException {
        json.writeStringField("peer", Addresses.format(address));
        json.writeNumberField("idle_seconds", Math.max(0, idle.toSeconds()));
    }

    private static void writeUnsigned(JsonGenerator json, String name, long value) throws IOException {
        json.writeNumberField(name, new BigInteger(Long.toUnsignedString(value)));
    }

    private void add(String type, NfsServerStatus.Client client, Output.Fields fields) throws IOException {
        add(type, json -> {
            json.writeStringField("client", HexFormat.of().toHexDigits(client.id()));
            fields.writeTo(json);
        });
    }

    private void add(String type, Output.Fields fields) throws IOException {
        String line = Output.toJson(json -> {
            json.writeStringField("type", type);
            fields.writeTo(json);
        });
        out.append(line).append('\n');
    }

    /** What a server has to report. It is called on a thread of the status socket. */
    public interface Source {
        void writeTo(StatusReport report) throws IOException;
    }
}
