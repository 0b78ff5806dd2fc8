package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.testkit.WithVerbena;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

/** The client against the server, on each transport. */
class ClientTest {
    @Nested
    class Iwarp extends Cases {}

    @Nested
    @WithVerbena(simulated = false, provider = "roce")
    class Roce extends Cases {}

    @Nested
    class Tcp extends Cases {
        @Override
        protected NfsClientOptions clientOptions() {
            return NfsClientOptions.defaults().overTcp();
        }
    }

    abstract static class Cases extends Served {
        @Test
        void copiesFilesOfEverySizeBothWays() throws IOException {
            for (int size : new int[] {0, 1, 6, 3455, 3457, 3850, 4097, MIB - 1, MIB, MIB + 1, 34 * MIB + 3}) {
                byte[] data = random(size);
                Node file = root.create(name("f" + size), NewFile.of(FileType.REGULAR));
                assertThat(client.upload(Channels.newChannel(new ByteArrayInputStream(data)), file, _ -> {}))
                        .isEqualTo(size);
                assertThat(Arrays.mismatch(Files.readAllBytes(export.resolve("f" + size)), data))
                        .isEqualTo(-1);
                assertThat(Arrays.mismatch(download(file), data)).isEqualTo(-1);
            }
            assertThat(spy.threads).allMatch(thread -> thread.startsWith("verbena-nfs-disk"));
            until(() -> counter("buffers_open") == 0);
        }

        @Test
        void readsAndWritesBeyondFourGibibytes() throws IOException {
            Node file = root.create(name("sparse"), NewFile.of(FileType.REGULAR));
            file.write((4L << 30) - 2, bytes("mark"));
            byte[] back = new byte[9];
            assertThat(file.read((4L << 30) - 3, MemorySegment.ofArray(back))).isEqualTo(5);
            assertThat(back).startsWith("\0mark".getBytes(UTF_8));
            assertThat(Files.size(export.resolve("sparse"))).isEqualTo((4L << 30) + 2);
        }

        @Test
        void makesLinksAndMovesAndRemovesNames() throws IOException {
            Node folder = root.create(name("d"), NewFile.of(FileType.DIRECTORY));
            Node file = folder.create(name("a"), NewFile.of(FileType.REGULAR));
            root.link(name("b"), file);
            folder.rename(name("a"), root, name("c"));
            byte[] target = "t/".repeat(2047).concat("x").getBytes(UTF_8);
            assertThat(root.create(name("l"), NewFile.symbolicLink(target)).readLink())
                    .isEqualTo(target);
            assertThat(root.create(name("p"), NewFile.of(FileType.FIFO))
                            .attributes()
                            .type())
                    .isEqualTo(FileType.FIFO);
            assertThat(folder.parent().handle()).isEqualTo(root.handle());
            root.remove(name("d"));

            assertThat(export.toFile().list()).containsExactlyInAnyOrder("b", "c", "l", "p");
            assertThat(Files.isSameFile(export.resolve("b"), export.resolve("c")))
                    .isTrue();
            assertThat(file.attributes().links()).isEqualTo(2);
        }

        @Test
        void readsSetsAndRemovesEachAclAndLeavesTheOther() throws IOException {
            Host.assumeRootWith("setfacl", "getfacl");
            // Together they are too long for one RDMA Send.
            String script = "for id in $(seq 200); do echo u:$id:r; echo d:g:$id:w; done | setfacl -M - \"$1\"";
            Path model = directory("model", 0755);
            Host.sh(script, model);
            Path path = directory("copy", 0700);
            Node copy = client.find("copy");
            assertThat(copy.acl(AclType.ACCESS)).isEmpty();
            for (AclType type : AclType.values()) {
                copy.setAcl(type, client.find("model").acl(type));
            }
            assertThat(Host.sh("getfacl -cnp \"$1\"", path)).isEqualTo(Host.sh("getfacl -cnp \"$1\"", model));

            copy.setAcl(AclType.ACCESS, new byte[0]);
            assertThat(Host.sh("getfacl -cnp \"$1\"", path))
                    .contains("default:group:200:-w-")
                    .doesNotContain("user:200");
            copy.setAcl(AclType.DEFAULT, new byte[0]);
            assertThat(Host.sh("getfacl -sp \"$1\"", path)).isEmpty();
            assertThat(modeOf(path)).isEqualTo(0755);
        }

        @Test
        void listsALongDirectoryWithAttributes() throws IOException {
            Map<String, Long> sizes = new HashMap<>();
            for (int index = 0; index < 900; index++) {
                sizes.put(
                        "n".repeat(index % 250) + index,
                        Files.size(file("n".repeat(index % 250) + index, new byte[index % 7])));
            }
            Map<String, Long> seen = new HashMap<>();
            client.list(
                    root,
                    (name, file) -> assertThat(
                                    seen.put(name.toString(), file.orElseThrow().size()))
                            .isNull());
            assertThat(seen).isEqualTo(sizes);
            assertThat(counter("calls.v3_readdirplus")).isGreaterThan(2);
            assertThat(counter("calls.v3_lookup")).isZero();
        }

        @Test
        void anUploadOutlivesARestartAndWritesWhatWasLostAgain() throws IOException {
            byte[] data = random(5 * MIB);
            Node file = root.create(name("f"), NewFile.of(FileType.REGULAR));
            AtomicBoolean crashed = new AtomicBoolean();
            client.upload(Channels.newChannel(new ByteArrayInputStream(data)), file, done -> {
                if (done == data.length && !crashed.getAndSet(true)) {
                    assertThatCode(() -> {
                                restart();
                                file("f", "");
                            })
                            .doesNotThrowAnyException();
                }
            });
            assertThat(Arrays.mismatch(Files.readAllBytes(export.resolve("f")), data))
                    .isEqualTo(-1);
        }

        @Test
        void aDownloadOutlivesARestart() throws IOException {
            byte[] data = random(20 * MIB);
            file("deep/down/f", data);
            ByteArrayOutputStream copy = new ByteArrayOutputStream();
            client.download(client.find("deep/down/f"), Channels.newChannel(copy), done -> {
                if (done == 2 * MIB) {
                    assertThatCode(this::restart).doesNotThrowAnyException();
                }
            });
            assertThat(Arrays.mismatch(copy.toByteArray(), data)).isEqualTo(-1);
        }

        @Test
        void manyThreadsShareOneClient() throws Exception {
            List<Future<Integer>> copies = new ArrayList<>();
            for (int index = 0; index < 24; index++) {
                byte[] data = random(index * 100_003);
                FileName name = name("f" + index);
                copies.add(testbed.start("copy", () -> {
                    Node file = root.create(name, NewFile.of(FileType.REGULAR));
                    file.write(0, MemorySegment.ofArray(data));
                    return Arrays.mismatch(download(file), data);
                }));
            }
            for (Future<Integer> copy : copies) {
                assertThat(copy.get()).isEqualTo(-1);
            }
        }

        @Test
        @DisplayName("F2: twenty mounts in a row work, and leave no connection")
        void mountsAgainAndAgain() throws IOException {
            file("sub/f", "hello");
            for (int round = 0; round < 20; round++) {
                try (NfsClient again = mount("/sub", clientOptions())) {
                    assertThat(again.find("f").attributes().size()).isEqualTo(5);
                }
            }
            client.close();
            raw.close();
            until(() -> counter("connections_open") == 0);
        }

        @Test
        void closingFailsACallThatWaits() throws Exception {
            Spy.Gate gate = spy.holdNext("attributes");
            Future<IOException> call = testbed.start("call", () -> assertThrows(IOException.class, root::attributes));
            gate.awaitCall();
            client.close();
            assertThat(call.get()).hasMessageContaining("is closed");
            gate.open();
        }

        @Test
        void aSilentServerIsGivenUp() throws Exception {
            file("f", "");
            NfsClient hasty = mount(clientOptions().withPatience(Duration.ofMillis(1500)));
            Spy.Gate gate = spy.holdNext("remove");
            assertThatIOException()
                    .isThrownBy(() -> hasty.root().remove(name("f")))
                    .withMessageContaining("has not answered for 1500 ms");
            gate.open();
            until(() -> Files.notExists(export.resolve("f")));
            assertThat(hasty.root().attributes().isDirectory()).isTrue();
        }
    }
}
