package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.nfs.ScriptedServer.Received;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.testkit.WithVerbena;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

/** A change of the client never lands on top of a later one. */
class ChangeOrderTest {
    private interface Step {
        void run() throws IOException;
    }

    /** A call on a thread of its own. */
    private record Running(Thread thread, FutureTask<Boolean> outcome) {
        static Running start(Step step) {
            FutureTask<Boolean> outcome = new FutureTask<>(() -> {
                step.run();
                return true;
            });
            return new Running(Thread.ofPlatform().daemon().start(outcome), outcome);
        }

        void interrupt() throws InterruptedException {
            thread.interrupt();
            thread.join();
            assertThat(outcome.exceptionNow()).isInstanceOf(InterruptedIOException.class);
        }

        void awaitWaitForEarlierCall() {
            until(() -> outcome.isDone()
                    || (thread.getState() == Thread.State.WAITING
                            && Arrays.stream(thread.getStackTrace())
                                    .anyMatch(frame -> frame.getClassName().endsWith(".ChangeOrder"))));
            assertThat(outcome).isNotDone();
        }
    }

    @Nested
    class Iwarp extends OnEachTransport {}

    @Nested
    @WithVerbena(simulated = false, provider = "roce")
    class Roce extends OnEachTransport {}

    @Nested
    class Tcp extends OnEachTransport {
        @Override
        protected NfsClientOptions clientOptions() {
            return NfsClientOptions.defaults().overTcp();
        }
    }

    /** The server holds the first call before it has locked the file. */
    abstract static class OnEachTransport extends Served {
        @Test
        void anInterruptedWriteEndsFirstAndWritesWhatItWasGiven() throws Exception {
            Path path = file("f", "");
            Node one = client.find("f");
            Node other = client.open(one.handle());
            MemorySegment data = MemorySegment.ofArray(new byte[100_000]).fill((byte) 'a');
            Spy.Gate gate = spy.holdNext("open");
            Running first = Running.start(() -> one.write(0, data));
            gate.awaitCall();
            first.interrupt();
            data.fill((byte) 'x');

            Running second = Running.start(() -> other.write(0, bytes("b")));
            second.awaitWaitForEarlierCall();
            gate.open();
            second.outcome.get();
            assertThat(path).hasContent("b" + "a".repeat(99_999));
        }

        @Test
        void aWriteThatTimedOutEndsFirstAndRunsOnce() throws Exception {
            Path path = file("f", "");
            Node file =
                    mount(clientOptions().withPatience(Duration.ofSeconds(2))).find("f");
            Spy.Gate gate = spy.holdNext("open");
            assertThatIOException()
                    .isThrownBy(() -> file.write(0, bytes("a".repeat(100_000))))
                    .withMessageContaining("has not answered");

            Running second = Running.start(() -> file.write(0, bytes("b")));
            second.awaitWaitForEarlierCall();
            gate.open();
            second.outcome.get();
            assertThat(path).hasContent("b" + "a".repeat(99_999));
            assertThat(spy.callsAmong("write")).hasSize(2);
        }

        @Test
        void aWriteThatTimedOutNeverStartsOnceItsFileHasChanged() throws Exception {
            Path path = file("f", "");
            Node file =
                    mount(clientOptions().withPatience(Duration.ofSeconds(2))).find("f");
            long connections = counter("connections_open");
            Spy.Gate gate = spy.holdNext("open");
            assertThatIOException().isThrownBy(() -> file.write(0, bytes("old")));
            until(() -> counter("connections_open") < connections);
            file("f", "other");

            file.write(0, bytes("n"));
            gate.open();
            until(() -> counter("errors.try_later") > 0);
            assertThat(path).hasContent("nther");
        }

        @Test
        void aChangeOfAThreadThatIsInterruptedAlreadyIsNotSent() throws IOException {
            Path path = file("f", "text");
            Node file = client.find("f");
            for (int round = 0; round < 50; round++) {
                Thread.currentThread().interrupt();
                assertThatIOException()
                        .isThrownBy(() -> file.change(AttributeChanges.none().withSize(0)));
                assertThat(Thread.interrupted()).isTrue();
            }
            file.change(AttributeChanges.none().withMode(0600));
            assertThat(path).hasContent("text");
        }

        @Test
        void aRewriteAfterARestartDoesNotUndoALaterWrite() throws IOException {
            byte[] data = random(3 * MIB);
            Path path = file("f", "");
            Node other = client.find("f");
            AtomicBoolean crashed = new AtomicBoolean();
            client.upload(Channels.newChannel(new ByteArrayInputStream(data)), client.find("f"), done -> {
                if (done == data.length && !crashed.getAndSet(true)) {
                    assertThatCode(() -> {
                                restart();
                                file("f", "");
                                other.write(5, bytes("!"));
                            })
                            .doesNotThrowAnyException();
                }
            });
            data[5] = '!';
            assertThat(Arrays.mismatch(Files.readAllBytes(path), data)).isEqualTo(-1);
        }
    }

    /** Against a server that runs calls in any order. */
    @Nested
    class AnyServer extends Scripted {
        private final CountDownLatch mayRun = new CountDownLatch(1);

        private void hold(Procedure procedure) {
            script.on(procedure, call -> {
                mayRun.await();
                return call.forward();
            });
        }

        private void abandon(Procedure procedure, Step step) throws InterruptedException {
            hold(procedure);
            Running first = Running.start(step);
            until(() -> !script.callsOf(procedure).isEmpty());
            first.interrupt();
        }

        private void runBehindIt(Step step) throws Exception {
            Running second = Running.start(step);
            second.awaitWaitForEarlierCall();
            mayRun.countDown();
            second.outcome.get();
        }

        @Test
        void aTruncationDoesNotCutALaterWrite() throws Exception {
            Path path = file("f", "old");
            Node file = mountScripted().find("f");
            abandon(Procedure.SETATTR, () -> file.change(AttributeChanges.none().withSize(0)));
            runBehindIt(() -> file.write(0, bytes("n")));
            assertThat(path).hasContent("n");
        }

        @Test
        void aWriteDoesNotUndoALaterTruncation() throws Exception {
            Path path = file("f", "");
            Node file = mountScripted().find("f");
            abandon(Procedure.WRITE, () -> file.write(9, bytes("old")));
            runBehindIt(() -> file.change(AttributeChanges.none().withSize(0)));
            assertThat(path).isEmptyFile();
        }

        @Test
        void aRemoveDoesNotTakeALaterFile() throws Exception {
            Path path = file("f", "old");
            file("g", "new");
            Node top = mountScripted().root();
            abandon(Procedure.REMOVE, () -> top.remove(name("f")));
            runBehindIt(() -> top.rename(name("g"), top, name("f")));
            assertThat(path).hasContent("new");
        }

        @Test
        void aRenameDoesNotReplaceALaterWrite() throws Exception {
            Path path = file("f", "old");
            file("g", "mid");
            Node top = mountScripted().root();
            abandon(Procedure.RENAME, () -> top.rename(name("g"), top, name("f")));
            runBehindIt(() -> top.lookUp(name("f")).write(0, bytes("new")));
            assertThat(path).hasContent("new");
        }

        /** As after {@code Future.cancel}, which does not wait for the call to throw. */
        @Test
        void aTruncationThatHasNotYetThrownEndsFirstToo() throws Exception {
            Path path = file("f", "old");
            Node file = mountScripted().find("f");
            hold(Procedure.SETATTR);
            Running first =
                    Running.start(() -> file.change(AttributeChanges.none().withSize(0)));
            until(() -> !script.callsOf(Procedure.SETATTR).isEmpty());
            Running second = Running.start(() -> file.write(0, bytes("n")));
            second.awaitWaitForEarlierCall();
            first.interrupt();
            second.awaitWaitForEarlierCall();
            mayRun.countDown();
            second.outcome.get();
            assertThat(path).hasContent("n");
        }

        @Test
        void aChangeOfOneNameHoldsUpThatNameAlone() throws Exception {
            Path path = file("f", "old");
            Node top = mountScripted().root();
            hold(Procedure.REMOVE);
            Running first = Running.start(() -> top.remove(name("f")));
            until(() -> !script.callsOf(Procedure.REMOVE).isEmpty());
            top.create(name("g"), NewFile.of(FileType.REGULAR)).write(0, bytes("new"));
            runBehindIt(() -> top.rename(name("g"), top, name("f")));
            first.outcome.get();
            assertThat(path).hasContent("new");
        }

        @Test
        void aFileIsKnownUnderAnotherHandle() throws Exception {
            Path path = file("f", "");
            NfsClient nfs = mountScripted();
            Node file = nfs.find("f");
            script.on(Procedure.LOOKUP, call -> {
                Words real = call.forward().skip(20);
                real.opaque();
                return ScriptedServer.results(0, "an alias", real);
            });
            Node alias = nfs.find("f");
            abandon(Procedure.WRITE, () -> file.write(0, bytes("old")));
            script.on(Procedure.WRITE, call -> {
                Words arguments = call.arguments();
                arguments.opaque();
                return call.forwardWith(file.handle(), arguments);
            });
            runBehindIt(() -> alias.write(0, bytes("new")));
            assertThat(path).hasContent("new");
        }

        @Test
        void otherFilesAndOtherBytesDoNotWait() throws Exception {
            file("f", "");
            file("g", "");
            NfsClient nfs = mountScripted();
            Node file = nfs.find("f");
            abandon(Procedure.WRITE, () -> file.write(0, bytes("old")));
            script.on(Procedure.WRITE, Received::forward);
            file.write(3, bytes("new"));
            nfs.find("g").write(0, bytes("new"));
            assertThat(export.resolve("f")).hasContent("\0\0\0new");
            mayRun.countDown();
        }

        @Test
        void aCallThatWasNotYetSentNeverIs() throws Exception {
            Path path = file("f", "");
            Node file = mountScripted().find("f");
            hold(Procedure.GETATTR);
            List<Running> fillers = new ArrayList<>();
            for (int count = 0; count < 16; count++) {
                fillers.add(Running.start(file::attributes));
            }
            until(() -> script.callsOf(Procedure.GETATTR).size() == 16);
            Running queued = Running.start(() -> file.write(0, bytes("old")));
            until(() -> Arrays.stream(queued.thread.getStackTrace())
                    .anyMatch(frame -> frame.getMethodName().equals("finishWriting")));
            queued.interrupt();
            mayRun.countDown();
            for (Running filler : fillers) {
                filler.outcome.get();
            }
            file.write(0, bytes("n"));
            assertThat(path).hasContent("n");
        }

        /** Linux's server knows a repeated call by all three. */
        @Test
        void aCallIsRepeatedWithItsXidAddressAndPortAndNoLaterOneOvertakesIt() throws Exception {
            Path path = file("f", "");
            Node file = mountScripted("/", NfsClientOptions.defaults().withPatience(Duration.ofSeconds(1)))
                    .find("f");
            hold(Procedure.WRITE);
            for (String text : List.of("old", "mid")) {
                assertThatIOException()
                        .isThrownBy(() -> file.write(0, bytes(text)))
                        .withMessageContaining("has not answered");
            }
            List<Received> copies = script.callsOf(Procedure.WRITE);
            assertThat(copies).hasSizeGreaterThan(2);
            assertThat(copies.stream().map(call -> List.of(call.xid, call.from)).distinct())
                    .hasSize(1);
            mayRun.countDown();
            file.write(0, bytes("n"));
            assertThat(path).hasContent("nld");
        }

        @Test
        void aCallThatTimedOutIsNotRepeatedOverAnotherClientsChanges() throws Exception {
            Path path = file("f", "");
            file("log", "first");
            NfsClient writer = mountScripted("/", NfsClientOptions.defaults().withPatience(Duration.ofSeconds(1)));
            NfsClient renamer = mountScripted("/", NfsClientOptions.defaults().withPatience(Duration.ofSeconds(1)));
            Node file = writer.find("f");
            renamer.root().attributes();
            for (Procedure lost : List.of(Procedure.WRITE, Procedure.RENAME)) {
                script.on(lost, _ -> {
                    throw new IOException("no reply");
                });
            }
            assertThatIOException().isThrownBy(() -> file.write(0, bytes("old")));
            assertThatIOException().isThrownBy(() -> renamer.root().rename(name("log"), renamer.root(), name("log.1")));
            script.on(Procedure.WRITE, Received::forward);
            script.on(Procedure.RENAME, Received::forward);
            client.find("f").write(0, bytes("new"));
            root.rename(name("log"), root, name("log.1"));
            file("log", "second");

            file.change(AttributeChanges.none().withMode(0600));
            renamer.list(renamer.root(), (_, _) -> {});
            assertThat(path).hasContent("new");
            assertThat(export.resolve("log.1")).hasContent("first");
        }

        @Test
        void beyondSixteenCallsInDoubtAnyChangeEndsTheOldest() throws Exception {
            file("f", "");
            file("g", "");
            NfsClient nfs = mountScripted("/", NfsClientOptions.defaults().withPatience(Duration.ofSeconds(2)));
            Node file = nfs.find("f");
            Node other = nfs.find("g");
            script.on(Procedure.WRITE, _ -> {
                throw new IOException("no reply");
            });
            MemorySegment data = MemorySegment.ofArray(new byte[16 * MIB]);
            assertThatIOException().isThrownBy(() -> file.write(0, data));
            assertThatIOException().isThrownBy(() -> file.write(16 * MIB, bytes("x")));
            script.on(Procedure.WRITE, Received::forward);
            other.write(0, bytes("x"));
            assertThat(export.resolve("f")).hasSize(MIB);
        }

        @Test
        void aRewriteDoesNotUndoALaterTruncation() throws Exception {
            Path path = file("f", "");
            NfsClient nfs = mountScripted();
            Node file = nfs.find("f");
            AtomicBoolean restarted = new AtomicBoolean();
            script.on(
                    Procedure.COMMIT,
                    call -> restarted.getAndSet(true) ? call.forward() : ScriptedServer.results(0, 0, 0, 7L));
            nfs.upload(Channels.newChannel(new ByteArrayInputStream(random(2 * MIB))), file, done -> {
                if (done == 2 * MIB) {
                    assertThatCode(() -> file.change(AttributeChanges.none().withSize(1)))
                            .doesNotThrowAnyException();
                }
            });
            assertThat(path).hasSize(1);
        }

        @Test
        void theWritesBehindOneThatFailedEndFirst() throws Exception {
            Path path = file("f", "");
            Node file = mountScripted().find("f");
            script.on(Procedure.WRITE, call -> {
                Words arguments = call.arguments();
                arguments.opaque();
                if (arguments.hyper() == 0) {
                    until(() -> script.callsOf(Procedure.WRITE).size() == 2);
                    return ScriptedServer.results(NfsStatus.NO_SPACE.code(), 0, 0);
                }
                mayRun.await();
                return call.forward();
            });
            assertFails(NfsStatus.NO_SPACE, () -> file.write(0, MemorySegment.ofArray(new byte[MIB + 1])));
            runBehindIt(() -> file.write(MIB, bytes("n")));
            assertThat(Files.readAllBytes(path)[MIB]).isEqualTo((byte) 'n');
        }
    }
}
