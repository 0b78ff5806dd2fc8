package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** A volume of files that hold only a size, so that a fuzzer needs no disk. It fails if the server has skipped a check. */
public final class MemoryVolume implements Volume {
    private final List<Entry> files = new ArrayList<>();

    /** Has the root (handle 0), a file "f" (1) and a link "l" (2). */
    public MemoryVolume() throws IOException {
        Entry root = new Entry(NewFile.of(FileType.DIRECTORY), null);
        root.create(FileName.of("f"), NewFile.of(FileType.REGULAR)).write(0, MemorySegment.ofArray(new byte[5000]));
        root.create(FileName.of("l"), NewFile.symbolicLink(new byte[] {'f'}));
    }

    public static FileHandle handle(int index) {
        return FileHandle.fromBytes(new byte[] {(byte) index});
    }

    @Override
    public Node root() {
        return files.getFirst();
    }

    @Override
    public Node open(FileHandle handle) throws NfsException {
        int index = Byte.toUnsignedInt(handle.toBytes()[0]);
        if (index >= files.size()) {
            throw new NfsException(NfsStatus.STALE);
        }
        return files.get(index);
    }

    private final class Entry implements Node {
        private final int index = files.size();
        private final NewFile made;
        private final Entry parent;
        private final Map<FileName, Entry> entries = new TreeMap<>();
        private long size;

        Entry(NewFile made, Entry parent) {
            this.made = made;
            this.parent = parent == null ? this : parent;
            files.add(this);
        }

        private Map<FileName, Entry> entries() {
            assertThat(made.type()).isEqualTo(FileType.DIRECTORY);
            return entries;
        }

        @Override
        public FileHandle handle() {
            return MemoryVolume.handle(index);
        }

        @Override
        public FileAttributes attributes() {
            return FileAttributes.builder(made.type(), index + 1L)
                    .mode(0777)
                    .size(size)
                    .build();
        }

        @Override
        public Node lookUp(FileName name) throws NfsException {
            return Optional.ofNullable(entries().get(name)).orElseThrow(() -> new NfsException(NfsStatus.NO_SUCH_FILE));
        }

        @Override
        public Node parent() {
            return parent;
        }

        @Override
        public boolean list(long after, Visitor visitor) throws IOException {
            long cookie = 0;
            for (Map.Entry<FileName, Entry> entry : entries().entrySet()) {
                if (++cookie > after && !visitor.visit(entry.getKey(), entry.getValue().index + 1L, cookie)) {
                    return false;
                }
            }
            return true;
        }

        @Override
        public long read(long offset, MemorySegment target) {
            assertThat(made.type()).isEqualTo(FileType.REGULAR);
            return Math.min(size - offset, target.byteSize());
        }

        @Override
        public byte[] readLink() {
            return made.target();
        }

        @Override
        public void write(long offset, MemorySegment source) {
            assertThat(made.type()).isEqualTo(FileType.REGULAR);
            size = Math.max(size, Math.addExact(offset, source.byteSize()));
        }

        @Override
        public void change(AttributeChanges changes) {
            size = changes.size().orElse(size);
            assertThat(size).isNotNegative();
        }

        @Override
        public Node create(FileName name, NewFile file) throws NfsException {
            link(name, new Entry(file, this));
            return lookUp(name);
        }

        @Override
        public void link(FileName name, Node file) throws NfsException {
            if (entries().putIfAbsent(name, (Entry) file) != null) {
                throw new NfsException(NfsStatus.EXISTS);
            }
        }

        @Override
        public void remove(FileName name) {
            assertThat(entries().remove(name)).isNotNull();
        }

        @Override
        public void rename(FileName name, Node directory, FileName newName) {
            ((Entry) directory).entries().put(newName, entries().remove(name));
        }
    }
}
