package dev.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Verbena;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsServer;
import dev.verbena.nfs.NfsServerOptions;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.temporal.ChronoUnit;

/** Serves a file system of its own over NFS: the read-only files 1 to 1000, each of which holds the square of its name. */
final class Squares implements Volume {
    private static final int FILES = 1000;
    private static final int ROOT = 0;

    @Override
    public Node root() {
        return new Entry(ROOT);
    }

    @Override
    public Node open(FileHandle handle) throws NfsException {
        byte[] bytes = handle.toBytes();
        int number = bytes.length == Integer.BYTES ? ByteBuffer.wrap(bytes).getInt() : -1;
        if (number < ROOT || number > FILES) {
            throw new NfsException(NfsStatus.BAD_HANDLE);
        }
        return new Entry(number);
    }

    static void main(String[] args) {
        Program.run("Squares", () -> {
            try (Device device = Verbena.open();
                    NfsServer server = NfsServer.start(
                            device, new Squares(), NfsServerOptions.defaults().readOnly())) {
                System.err.println("listening on " + Addresses.format(server.rdmaAddress())
                        + "; try: ./verbena nfs get nfs://127.0.0.1/12 -");
                server.await(ChronoUnit.FOREVER.getDuration());
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
    }

    /** The server has checked types and permissions before it calls any of these. */
    private record Entry(int number) implements Node {
        private MemorySegment text() {
            return MemorySegment.ofArray((number * number + "\n").getBytes(UTF_8));
        }

        @Override
        public FileHandle handle() {
            return FileHandle.fromBytes(
                    ByteBuffer.allocate(Integer.BYTES).putInt(number).array());
        }

        @Override
        public FileAttributes attributes() {
            return FileAttributes.builder(number == ROOT ? FileType.DIRECTORY : FileType.REGULAR, number + 1L)
                    .size(text().byteSize())
                    .build();
        }

        @Override
        public Node lookUp(FileName name) throws NfsException {
            if (!name.toString().matches("[1-9][0-9]{0,3}") || Integer.parseInt(name.toString()) > FILES) {
                throw new NfsException(NfsStatus.NO_SUCH_FILE);
            }
            return new Entry(Integer.parseInt(name.toString()));
        }

        @Override
        public Node parent() {
            return new Entry(ROOT);
        }

        @Override
        public boolean list(long after, Visitor visitor) throws IOException {
            for (long last = after; last < FILES; last++) {
                if (!visitor.visit(FileName.of(Long.toString(last + 1)), last + 2, last + 1)) {
                    return false;
                }
            }
            return true;
        }

        @Override
        public long read(long offset, MemorySegment target) {
            long count = Math.min(target.byteSize(), text().byteSize() - offset);
            MemorySegment.copy(text(), offset, target, 0, count);
            return count;
        }
    }
}
