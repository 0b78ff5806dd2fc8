package dev.verbena.examples;

import static java.nio.channels.FileChannel.MapMode.READ_ONLY;
import static java.nio.channels.FileChannel.MapMode.READ_WRITE;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Grant;
import dev.verbena.Listener;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;

/**
 * A file of any size, moved by RDMA Read from one mapping into another. The server's code never touches the data: it
 * only hands each client a key.
 */
final class FileTransfer {
    /** Each step is forced to disk, so that dirty pages do not pile up. */
    static final long STEP = 16 << 20;

    private FileTransfer() {}

    static Region map(Device device, Path file) throws IOException {
        if (!Files.isRegularFile(file)) {
            throw new IOException(file + " is not a file; name one that exists");
        }
        try (FileChannel channel = FileChannel.open(file)) {
            return device.defaultDomain().map(channel, READ_ONLY, 0, channel.size());
        }
    }

    /** Serves a file until the listener is closed, and then closes the file. */
    static void serve(Region file, Listener listener) throws IOException {
        try (file) {
            listener.serve(peer -> {
                try (Grant grant = peer.share(file, Access.REMOTE_READ)) {
                    peer.send(grant.remote().toBytes());
                    // The device serves the Reads. The grant only has to stay open until the client leaves.
                    peer.receive(MemorySegment.NULL);
                }
            });
        }
    }

    /** Copies the server's file to {@code target}, which appears whole or not at all. */
    static void fetch(Device device, InetSocketAddress server, Path target) throws IOException {
        Path partial = target.resolveSibling("." + UUID.randomUUID() + ".part");
        try (Connection peer = device.connect(server)) {
            pull(peer, receiveOffer(peer), partial);
            Files.move(partial, target, ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(partial);
        }
    }

    private static RemoteRegion receiveOffer(Connection peer) throws IOException {
        byte[] offer = new byte[RemoteRegion.BYTES];
        if (peer.receive(offer) != offer.length) {
            throw new ProtocolException(peer.peer() + " offers no file; is it 'FileTransfer serve'?");
        }
        return RemoteRegion.fromBytes(offer);
    }

    private static void pull(Connection peer, RemoteRegion source, Path file) throws IOException {
        long size = source.length();
        // A mapping meets a full disk as a memory fault, so ask first.
        Path folder = file.toAbsolutePath().resolveSibling("");
        if (size > Files.getFileStore(folder).getUsableSpace()) {
            throw new IOException(folder + " has no room for " + size + " bytes; free some, or fetch to another disk");
        }
        try (FileChannel channel = FileChannel.open(file, CREATE_NEW, READ, WRITE);
                Region copy = peer.domain().map(channel, READ_WRITE, 0, size)) {
            for (long done = 0; done < size; done += STEP) {
                long length = Math.min(STEP, size - done);
                peer.read(source, done, copy, done, length);
                copy.segment().asSlice(done, length).force();
            }
        }
    }

    static void main(String[] args) {
        Program.run("FileTransfer serve HOST PORT FILE | FileTransfer fetch HOST PORT FILE", () -> {
            try (Device device = Verbena.open()) {
                switch (Program.verb(args)) {
                    case "serve/3" -> serve(map(device, Path.of(args[3])), Program.listen(device, args[1], args[2]));
                    case "fetch/3" -> fetch(device, Program.address(args[1], args[2]), Path.of(args[3]));
                    default -> throw new Program.WrongUsage("unknown command, or wrong number of arguments");
                }
            }
        });
    }
}
