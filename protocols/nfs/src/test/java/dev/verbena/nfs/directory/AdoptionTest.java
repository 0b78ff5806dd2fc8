package dev.verbena.nfs.directory;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.Host;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.UserDefinedFileAttributeView;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Which owner notes count that the server did not sign. Under root, the volume takes itself for another user. */
@EnabledOnOs(OS.LINUX)
class AdoptionTest {
    private static final int NOTED = 61_601;
    private static final String NOTE = "verbena.owner.1.61601.61602";

    @TempDir
    private Path folder;

    private final List<Node> nodes = new ArrayList<>();
    private int self;
    private Path export;
    private DirectoryVolume volume;

    @BeforeEach
    void makeExport() throws IOException {
        assumeTrue(
                Files.getFileStore(folder).supportsFileAttributeView("user"),
                "this file system has no extended attributes");
        int uid = (int) SystemCall.GETEUID.call(0);
        self = uid == 0 ? 61_600 : uid;
        export = directory(folder.resolve("export"));
    }

    @AfterEach
    void stop() throws IOException {
        for (Node node : nodes) {
            node.close();
        }
        nodes.clear();
        if (volume != null) {
            volume.close();
        }
    }

    private void start() throws IOException {
        stop();
        VolumeState state = new VolumeState(folder.resolve("state"));
        volume = new DirectoryVolume(export, false, 1 << 20, HandleFields.Source::bestFor, self, state);
    }

    private void startAndAwaitWalk() throws IOException {
        start();
        until(volume.ownership.adoption::isWalked);
    }

    private Path directory(Path path) throws IOException {
        return Files.setAttribute(Files.createDirectory(path), "unix:uid", self);
    }

    private Path file(Path path) throws IOException {
        return Files.setAttribute(Files.writeString(path, "text"), "unix:uid", self);
    }

    private static Path noted(Path path) throws IOException {
        return Files.setAttribute(path, "user:" + NOTE, new byte[0]);
    }

    private static List<String> notesOn(Path path) throws IOException {
        return Files.getFileAttributeView(path, UserDefinedFileAttributeView.class)
                .list();
    }

    private static void changeOnDisk(Path path) throws IOException {
        Files.setAttribute(path, "unix:mode", 0750);
    }

    private Node node(String path) throws IOException {
        nodes.add(volume.root());
        for (Path name : path.isEmpty() ? List.<Path>of() : Path.of(path)) {
            nodes.add(nodes.getLast().lookUp(FileName.of(name.toString())));
        }
        return nodes.getLast();
    }

    private int ownerOf(String path) throws IOException {
        return node(path).attributes().uid();
    }

    private int ownerForLocalUser(String path) throws IOException {
        Node node = node(path);
        volume.useForLocalUser(node);
        return node.attributes().uid();
    }

    private Path stateFile(String prefix) throws IOException {
        try (Stream<Path> files = Files.list(folder.resolve("state"))) {
            return files.filter(file -> file.getFileName().toString().startsWith(prefix))
                    .findAny()
                    .orElseThrow();
        }
    }

    /** Moving a directory leaves the ctime of what it holds, so these notes are old, and yet no walk has signed them. */
    private void startThenMoveIn(Path directory) throws IOException {
        startAndAwaitWalk();
        Files.move(directory, export.resolve(directory.getFileName()));
    }

    @Test
    void aNoteSetAfterTheFirstStartCountsForNobody() throws IOException {
        Path file = file(export.resolve("f"));
        Path forged = file(export.resolve("g"));
        start();
        noted(file);
        noted(export);
        Files.setAttribute(forged, "user:verbena.owner.2.61601.61602.AAAAAAAAAAA", new byte[0]);
        for (int run = 0; run < 2; run++) {
            for (String path : List.of("f", "g", "")) {
                assertThat(List.of(ownerOf(path), ownerForLocalUser(path))).containsOnly(self);
            }
            startAndAwaitWalk();
        }
        node("f").change(AttributeChanges.none().withGid(61_603));
        assertThat(ownerOf("f")).isEqualTo(self);
    }

    @Test
    void aNoteThatIsPassedOverIsLoggedOnceAndTheNamedRemedyAdoptsIt() throws IOException {
        startAndAwaitWalk();
        Path restored = noted(file(export.resolve("f")));
        List<String> lines = new CopyOnWriteArrayList<>();
        Logger logger = Logger.getLogger("dev.verbena");
        logger.setFilter(line -> lines.add(line.getMessage()));
        try {
            assertThat(List.of(ownerOf("f"), ownerOf("f"))).containsOnly(self);
        } finally {
            logger.setFilter(null);
        }
        Path record = stateFile("first-served-" + Files.getAttribute(export, "unix:ino") + "-");
        assertThat(lines)
                .singleElement()
                .asString()
                .contains("inode " + Files.getAttribute(restored, "unix:ino"), "remove " + record + " and restart");

        Files.delete(record);
        startAndAwaitWalk();
        changeOnDisk(restored);
        assertThat(ownerOf("f")).isEqualTo(NOTED);
    }

    @Test
    void theWalkSavesOlderNotesFromChangesOnTheDisk() throws IOException {
        Path deep = noted(file(noted(directory(noted(export).resolve("d"))).resolve("f")));
        Path readOnly = Files.setAttribute(noted(file(export.resolve("r"))), "unix:mode", 0444);
        startAndAwaitWalk();
        assertThat((int) Files.getAttribute(readOnly, "unix:mode") & 07777).isEqualTo(0444);
        for (Path path : List.of(export, deep.getParent(), deep, readOnly)) {
            changeOnDisk(path);
        }
        start();
        for (String path : List.of("", "d", "d/f", "r")) {
            FileAttributes seen = node(path).attributes();
            assertThat(List.of(seen.uid(), seen.gid())).as(path).containsExactly(NOTED, 61_602);
            assertThat(ownerForLocalUser(path)).as(path).isEqualTo(self);
        }
    }

    @Test
    void anOlderNoteOutlastsEveryChangeThroughTheServer() throws IOException {
        Path old = directory(folder.resolve("old"));
        for (String name : List.of("written", "moded", "renamed", "linked", "removed", "replaced")) {
            noted(file(old.resolve(name)));
        }
        Files.createLink(old.resolve("removed2"), old.resolve("removed"));
        Files.createLink(old.resolve("replaced2"), old.resolve("replaced"));
        noted(directory(old.resolve("filled")));
        startThenMoveIn(old);

        Node directory = node("old");
        node("old/written").write(0, MemorySegment.ofArray(new byte[1]));
        node("old/moded").change(AttributeChanges.none().withMode(0600));
        nodes.add(node("old/filled").create(FileName.of("new"), NewFile.of(FileType.REGULAR)));
        directory.rename(FileName.of("renamed"), directory, FileName.of("replaced"));
        directory.link(FileName.of("linked2"), node("old/linked"));
        directory.remove(FileName.of("removed"));
        start();
        for (String name : List.of("written", "moded", "filled", "replaced", "replaced2", "linked", "removed2")) {
            assertThat(ownerOf("old/" + name)).as(name).isEqualTo(NOTED);
        }
    }

    @Test
    void aNoteSetBesideAnAdoptedOneChangesNothing() throws IOException {
        Path file = noted(file(export.resolve("f")));
        startAndAwaitWalk();
        Files.setAttribute(file, "user:verbena.owner.1.5.5", new byte[0]);
        assertThat(ownerOf("f")).isEqualTo(NOTED);
    }

    @Test
    void aWalkThatLeftNoMarkIsRepeatedAndOnlyThat() throws IOException {
        Path old = directory(folder.resolve("old"));
        noted(file(old.resolve("f")));
        startThenMoveIn(old);
        startAndAwaitWalk();
        stop();
        assertThat(notesOn(export.resolve("old/f"))).contains(NOTE);

        Files.delete(stateFile("adopted-"));
        startAndAwaitWalk();
        changeOnDisk(export.resolve("old/f"));
        assertThat(ownerOf("old/f")).isEqualTo(NOTED);
    }

    @Test
    void aCopiedTreeIsANewExport() throws IOException {
        noted(file(export.resolve("f")));
        startAndAwaitWalk();
        stop();
        Host.sh("cp -a \"$1\" \"$1.copy\"; rm -r \"$1\"; cp -a \"$1.copy\" \"$1\"", export);
        startAndAwaitWalk();
        changeOnDisk(export.resolve("f"));
        assertThat(ownerOf("f")).isEqualTo(NOTED);
    }

    @Test
    void aLostKeyLosesNoOwner() throws IOException {
        noted(file(export.resolve("f")));
        startAndAwaitWalk();
        Files.delete(stateFile("owner-key"));
        start();
        assertThat(ownerOf("f")).isEqualTo(NOTED);
    }

    @Test
    void anAdoptedNoteTakesNoMoreRoom() throws IOException {
        Path file = noted(file(export.resolve("f")));
        String blocks = Host.sh("stat -c %b \"$1\"", file);
        startAndAwaitWalk();
        assertThat(notesOn(file)).doesNotContain(NOTE);
        assertThat(Host.sh("stat -c %b \"$1\"", file)).isEqualTo(blocks);
    }

    @Test
    void onlyAWholeChownMakesAnAdoptedOwnerCountForLocalUsers() throws IOException {
        assumeTrue(SystemCall.GETEUID.call(0) != 0, "root really gives the file away");
        noted(file(export.resolve("f")));
        start();
        node("f").change(AttributeChanges.none().withGid(61_603));
        assertThat(List.of(ownerOf("f"), ownerForLocalUser("f"))).containsExactly(NOTED, self);
        node("f").change(AttributeChanges.none().withUid(NOTED).withGid(61_603));
        assertThat(ownerForLocalUser("f")).isEqualTo(NOTED);
    }

    @Test
    void theWalkFollowsNoLink() throws IOException {
        Path outside = noted(directory(folder.resolve("outside")));
        Path file = noted(file(outside.resolve("f")));
        Files.createSymbolicLink(export.resolve("d"), outside);
        Files.createSymbolicLink(export.resolve("f"), file);
        startAndAwaitWalk();
        assertThat(List.of(notesOn(outside), notesOn(file))).allMatch(notes -> notes.contains(NOTE));
    }

    @Test
    void theWalkEntersNoMount() throws Exception {
        Path outside = noted(directory(folder.resolve("outside")));
        Path file = noted(file(outside.resolve("f")));
        try (AutoCloseable _ = Host.mount("--bind " + outside, export.resolve("d"))) {
            startAndAwaitWalk();
        }
        assertThat(List.of(notesOn(outside), notesOn(file))).allMatch(notes -> notes.contains(NOTE));
    }

    @Test
    void onAReadOnlyFileSystemTheCtimeAloneDecides() throws Exception {
        Path writable = export;
        noted(file(writable.resolve("old")));
        Path planted = file(writable.resolve("planted"));
        export = folder.resolve("read-only");
        try (AutoCloseable _ = Host.mount("--bind -o ro " + writable, export)) {
            start();
            noted(planted);
            start();
            assertThat(List.of(ownerOf("old"), ownerOf("planted"))).containsExactly(NOTED, self);
            stop();
            assertThat(volume.ownership.adoption.isWalked()).isFalse();
        }
    }

    @Test
    void aNoteInALowerLayerOutlastsItsCopyUp() throws Exception {
        noted(file(export.resolve("f")));
        String layers = "lowerdir=" + export + ",upperdir=" + directory(folder.resolve("upper")) + ",workdir="
                + directory(folder.resolve("work"));
        export = folder.resolve("merged");
        try (AutoCloseable _ = Host.mount("-t overlay overlay -o " + layers, export)) {
            startAndAwaitWalk();
            assertThat(ownerOf("f")).isEqualTo(NOTED);
            stop();
        }
    }
}
