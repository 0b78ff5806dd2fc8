package dev.verbena.nfs;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Nothing outside the export is read or changed. */
class ConfinementTest extends Served {
    private Path secret;

    @BeforeEach
    void hideASecret() throws IOException {
        secret = chmod(
                Files.writeString(
                        Files.createDirectory(outside.resolve("vault")).resolve("f"), "secret"),
                0644);
    }

    @AfterEach
    void theSecretIsUntouched() throws IOException {
        assertThat(secret).hasContent("secret");
        assertThat(modeOf(secret)).isEqualTo(0644);
        assertThat(secret.getParent().toFile().list()).containsExactly("f");
    }

    @ParameterizedTest
    @ValueSource(strings = {"../vault", "/etc", "d/../../vault", "..\0", ""})
    void aNameIsNeverAPath(String name) throws IOException {
        file("d/f", "");
        raw.nfs(Procedure.LOOKUP, root.handle(), name).expect(13);
        raw.nfs(Procedure.CREATE, root.handle(), name + (name.isEmpty() ? "" : "/new"), 0, NO_CHANGES)
                .expect(13);
        raw.nfs(Procedure.RENAME, handle("d"), "f", root.handle(), name).expect(13);
    }

    @Test
    void theRootIsItsOwnParent() throws IOException {
        raw.nfs(Procedure.LOOKUP, root.handle(), "..").expect(0, root.handle());
    }

    @Test
    void noLinkIsFollowed() throws IOException {
        Node toFile =
                root.create(name("file"), NewFile.symbolicLink(secret.toString().getBytes(UTF_8)));
        Node toFolder = root.create(name("folder"), NewFile.symbolicLink("../vault".getBytes(UTF_8)));
        assertFails(NfsStatus.INVALID, () -> toFile.read(0, bytes("1")));
        assertFails(NfsStatus.INVALID, () -> toFile.write(0, bytes("1")));
        assertFails(NfsStatus.NOT_DIRECTORY, () -> toFolder.lookUp(name("f")));
        raw.nfs(Procedure.CREATE, root.handle(), "file", 0, 0, 0, 0, true, 0L, 0, 0)
                .expect(17);
        toFile.change(AttributeChanges.none().withMode(0777).withModified(Instant.EPOCH));
        assertThat(Files.getLastModifiedTime(secret).toMillis()).isPositive();
        root.link(name("twin"), toFile);
        assertThat(export.resolve("twin")).isSymbolicLink();
    }

    @Test
    void aLinkThatIsSwappedInDuringACallLeadsNowhere() throws IOException {
        file("d/f", "public");
        Node folder = client.find("d");
        Node file = client.find("d/f");
        spy.beforeNext("write", () -> {
            Files.move(export.resolve("d"), export.resolve("aside"));
            Files.createSymbolicLink(export.resolve("d"), secret.getParent());
        });
        file.write(0, bytes("PUB"));
        folder.create(name("new"), NewFile.of(FileType.REGULAR));
        assertThat(download(file)).asString().isEqualTo("PUBlic");
        assertThat(export.resolve("aside/new")).exists();
    }

    @Test
    void aRaceOfSwapsNeverShowsTheSecret() throws Exception {
        file("d/f", "public");
        Node file = client.find("d/f");
        Files.createSymbolicLink(export.resolve("link"), secret.getParent());
        AtomicBoolean done = new AtomicBoolean();
        Future<?> swaps = testbed.start("swaps", () -> {
            while (!done.get()) {
                for (String[] move : new String[][] {{"d", "aside"}, {"link", "d"}, {"d", "link"}, {"aside", "d"}}) {
                    Files.move(export.resolve(move[0]), export.resolve(move[1]));
                }
            }
            return true;
        });
        for (int round = 0; round < 300; round++) {
            assertThat(raw.nfs(Procedure.READ, file.handle(), 0L, 6).rest())
                    .asString(ISO_8859_1)
                    .doesNotContain("secret");
        }
        done.set(true);
        swaps.get();
    }

    @Test
    void aHandleThatIsForgedFromAnOutsideFileIsStale() throws IOException {
        try (Volume all = Volume.ofDirectory(outside);
                Node top = all.root();
                Node vault = top.lookUp(name("vault"));
                Node file = vault.lookUp(name("f"))) {
            byte[] forged = file.handle().toBytes();
            raw.nfs(Procedure.READ, forged, 0L, 6).expectOnly(70, false);
            System.arraycopy(root.handle().toBytes(), 0, forged, 0, 8);
            raw.nfs(Procedure.READ, forged, 0L, 6).expectOnly(70, false);
        }
        raw.nfs(Procedure.GETATTR, random(24)).expectOnly(10001);
        raw.nfs(Procedure.GETATTR, "").expectOnly(10001);
    }

    @Test
    void whatIsMovedOutIsOutOfReach() throws IOException {
        file("d/f", "public");
        Node folder = client.find("d");
        Node file = client.find("d/f");
        Files.move(export.resolve("d"), outside.resolve("d"));
        assertFails(NfsStatus.STALE, folder::parent);
        assertFails(NfsStatus.STALE, file::attributes);
    }
}
