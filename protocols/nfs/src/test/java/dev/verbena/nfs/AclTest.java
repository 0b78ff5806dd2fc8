package dev.verbena.nfs;

import static dev.verbena.nfs.Host.sh;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.StringJoiner;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** POSIX ACLs, with the local kernel as the judge. */
class AclTest extends ServedV4 {
    private static final int FILES = 60;
    private static final int OWNER = 2000;
    private static final int GROUP = 3000;
    private static final int NFSACL = 100_227;

    @BeforeEach
    void letOthersIn() throws IOException {
        Host.assumeRootWith("setfacl", "setpriv", "perl");
        chmod(outside, 0755);
    }

    private static String randomAcl(SplittableRandom random) {
        StringJoiner acl = new StringJoiner(",");
        for (String entry : List.of("u::", "u:2001:", "u:2002:", "g::", "g:3001:", "g:3002:", "m::", "o::")) {
            if (entry.endsWith("::") || random.nextBoolean()) {
                acl.add(entry + random.nextInt(8));
            }
        }
        return acl.toString();
    }

    /** Each is a user, its group and its further groups. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "2000,3000",
                "2001,4000",
                "2002,3000",
                "2003,3000",
                "2003,3001,3002",
                "2003,3000,3001,3002",
                "2003,4000"
            })
    void eachUserGetsWhatTheKernelGives(String who) throws IOException {
        List<Integer> ids =
                List.of(who.split(",")).stream().map(Integer::valueOf).toList();
        SplittableRandom random = new SplittableRandom(who.hashCode());
        StringBuilder script = new StringBuilder("cd \"$1\"\n");
        for (int index = 0; index < FILES; index++) {
            file("f" + index, "text");
            file("d" + index + "/entry", "");
            script.append("setfacl -n --set %s f%d d%d%n".formatted(randomAcl(random), index, index));
        }
        sh(script + "chown " + OWNER + ':' + GROUP + " f?* d*", export);
        String expected = sh("""
                cd "$1"
                setpriv --reuid "$2" --regid "$3" --groups "$4" perl -e 'for $i (0 .. $ARGV[0] - 1) {
                    print map({ sysopen(F, "f$i", $_) ? 1 : 0 } 0, 1, 2), " ";
                    print opendir(D, "d$i") ? 1 : 0, stat("d$i/entry") ? 1 : 0, mkdir("d$i/local") ? 1 : 0, "\\n" }' "$5"
                """, export, ids.get(0), ids.get(1), who.substring(who.indexOf(',') + 1), FILES);
        String executable = sh("""
                cd "$1"
                setpriv --reuid "$2" --regid "$3" --groups "$4" perl -MPOSIX -e 'print access("f$_", X_OK) ? 1 : 0 for 0 .. $ARGV[0] - 1' "$5"
                """, export, ids.get(0), ids.get(1), who.substring(who.indexOf(',') + 1), FILES);
        RawTcp user = connect().as(ids.get(1), ids.subList(2, ids.size()));
        Caller v4 = new Caller((_, arguments) -> user.call(100_003, 4, 1, ids.get(0), arguments), "user", 1).ready();
        List<String> lines = expected.lines().toList();
        for (int index = 0; index < FILES; index++) {
            String kernel = lines.get(index);
            boolean runs = executable.charAt(index) == '1';
            // Over NFS, running a program means reading it.
            boolean reads = kernel.charAt(0) == '1' || runs;
            FileHandle file = handle("f" + index);
            FileHandle folder = handle("d" + index);
            String acl = sh("getfacl -pn \"$1\"", export.resolve("f" + index));
            assertThat(bits(opens(v4, file, Ops.READ), opens(v4, file, Ops.WRITE), opens(v4, file, Ops.BOTH)))
                    .as(acl)
                    .isEqualTo(bits(reads) + kernel.substring(1, 3));
            assertThat(user.call(100_003, 3, 4, ids.get(0), file, 0x25)
                            .expect(0, true)
                            .skip(84)
                            .word())
                    .as(acl)
                    .isEqualTo((kernel.charAt(0) - '0') | (kernel.charAt(1) - '0') << 2 | (runs ? 0x20 : 0));
            if (ids.get(0) != OWNER) {
                assertThat(bits(
                                user.call(100_003, 3, 6, ids.get(0), file, 0L, 1)
                                                .word()
                                        == 0,
                                user.call(100_003, 3, 7, ids.get(0), file, 0L, 1, 0, "x")
                                                .word()
                                        == 0))
                        .as(acl)
                        .isEqualTo(bits(reads) + kernel.charAt(1));
            }
            assertThat(bits(
                            user.call(100_003, 3, 16, ids.get(0), folder, 0L, 0L, 4096)
                                            .word()
                                    == 0,
                            user.call(100_003, 3, 3, ids.get(0), folder, "entry")
                                            .word()
                                    == 0,
                            user.call(100_003, 3, 9, ids.get(0), folder, "remote", NO_CHANGES)
                                            .word()
                                    == 0))
                    .as(acl)
                    .isEqualTo(kernel.substring(4));
        }
    }

    private static boolean opens(Caller caller, FileHandle file, int access) throws IOException {
        return caller.send(Ops.putFh(file), Ops.openCurrent("o" + access, access, 0))
                        .word()
                == 0;
    }

    private static String bits(Boolean... flags) {
        return String.join(
                "", List.of(flags).stream().map(flag -> flag ? "1" : "0").toList());
    }

    private static String aclOf(Path file) throws IOException {
        return sh("getfacl -pnc \"$1\"; stat -c %a \"$1\"", file);
    }

    @Test
    void aDefaultAclIsInheritedAsTheKernelDoesIt() throws IOException {
        SplittableRandom random = new SplittableRandom(1);
        for (int round = 0; round < 12; round++) {
            Path folder = directory("d" + round, round % 2 == 0 ? 0755 : 02755);
            int mode = round < 2 ? 0666 : random.nextInt(01000);
            sh("""
                    cd "$1"; setfacl -n -d --set "$2" .
                    perl -e 'sysopen(F, "file", 0101, $ARGV[0]) && mkdir("folder", $ARGV[0]) or die' "$3"
                    """, folder, round == 0 ? "u::rw,g::r,o::-" : randomAcl(random), mode);
            FileHandle parent = handle("d" + round);
            Words changes = Words.of(true, mode, 0, 0, 0, 0, 0);
            raw.call(100_003, 3, 8, SELF, parent, "v3", 1, changes).expect(0);
            raw.call(100_003, 3, 9, SELF, parent, "v3-folder", changes).expect(0);
            raw.call(100_003, 3, 8, SELF, parent, "exclusive", 2, 77L).expect(0);
            raw.call(100_003, 3, 2, SELF, handle("d" + round + "/exclusive"), changes, false)
                    .expect(0);
            alice.succeeds(Ops.putFh(parent), Ops.open("o", Ops.WRITE, 0, true, 1, Ops.attribute(33, mode), 0, "v4"));
            alice.succeeds(Ops.putFh(parent), Words.of(6, 2, "v4-folder", Ops.attribute(33, mode)));
            for (String made : List.of("v3", "exclusive", "v4", "v3-folder", "v4-folder")) {
                assertThat(aclOf(folder.resolve(made)))
                        .as(made)
                        .isEqualTo(aclOf(folder.resolve(made.endsWith("folder") ? "folder" : "file")));
            }
            raw.call(100_003, 3, 2, SELF, handle("d" + round + "/exclusive"), true, 0777, 0, 0, 0, 0, 0, false)
                    .expect(0);
            assertThat(modeOf(folder.resolve("exclusive"))).isEqualTo(0777);
        }
    }

    @Test
    void aChmodLongAfterAnExclusiveCreateIsNotCutDown() throws IOException {
        sh("setfacl -d --set u::rw,g::r,o::- \"$1\"", export);
        raw.call(100_003, 3, 8, SELF, root.handle(), "n", 2, 77L).expect(0);
        pass(151);
        client.find("n").change(AttributeChanges.none().withMode(0755));
        assertThat(modeOf(export.resolve("n"))).isEqualTo(0755);
    }

    @Test
    void getaclShowsWhatSetfaclSet() throws IOException {
        sh(
                "chown 7:8 \"$1\"; setfacl --set u::rwx,u:2001:rw,g::r,m::rx,o::-,d:u::rw,d:g::r,d:o::- \"$1\"",
                directory("d", 0755));
        raw.call(NFSACL, 3, 1, STRANGER, handle("d"), 0xF)
                .expect(0, true)
                .skip(84)
                .expect(0xF, 5, 5, 0x01, 7, 7, 0x02, 2001, 6, 0x04, 8, 4, 0x10, 0, 5, 0x20, 0, 0)
                .expectOnly(4, 4, 0x1001, 7, 6, 0x1004, 8, 4, 0x1010, 0, 4, 0x1020, 0, 0);
        raw.call(NFSACL, 3, 1, STRANGER, handle("f"), 0xA)
                .expect(0, true)
                .skip(84)
                .expectOnly(0xA, 4, 0, 0, 0);
        raw.call(NFSACL, 3, 1, STRANGER, handle("f"), 0x10).expect(22);
    }

    @Test
    void setaclIsForTheOwnerAndTakesOnlyAValidAcl() throws IOException {
        Path path = export.resolve("f");
        sh("chown 7:8 \"$1\"; chmod 2666 \"$1\"", path);
        Words acl = Words.of(5, 5, 0x20, 0, 0, 0x01, 7, 6, 0x08, 3001, 6, 0x04, 8, 0, 0x10, 0, 4);
        raw.call(NFSACL, 3, 2, STRANGER, handle("f"), 1, acl, 0, 0).expect(1);
        raw.call(NFSACL, 3, 2, 7, handle("f"), 1, 2, 2, 0x01, 7, 6, 0x20, 0, 0, 0, 0)
                .expect(22);
        raw.call(NFSACL, 3, 2, 7, handle("f"), 5, acl, acl).expect(13);
        assertThat(modeOf(path)).isEqualTo(02666);
        raw.call(NFSACL, 3, 2, 7, handle("f"), 1, acl, 0, 0).expect(0);
        assertThat(sh("getfacl -pncE \"$1\"", path).split("\n"))
                .containsExactly("user::rw-", "group::---", "group:3001:rw-", "mask::r--", "other::---");
        assertThat(modeOf(path)).isEqualTo(0640);
        raw.call(NFSACL, 3, 2, 7, handle("f"), 1, 4, 4, 0x01, 7, 6, 0x04, 8, 4, 0x10, 0, 4, 0x20, 0, 4, 0, 0)
                .expect(0);
        assertThat(sh("getfacl -pnc \"$1\"", path).split("\n"))
                .containsExactly("user::rw-", "group::r--", "other::r--");
        restart(serverOptions().readOnly());
        raw.call(NFSACL, 3, 2, 7, handle("f"), 1, acl, 0, 0).expect(30);
    }

    @Test
    void aRepeatedSetaclDoesNotUndoALaterChange() throws IOException {
        Words call = Words.call(7, NFSACL, 3, 2, SELF, handle("f"), 1, 3, 3, 0x01, 0, 7, 0x04, 0, 7, 0x20, 0, 7, 0, 0);
        raw.exchange(call).results(7).expect(0);
        chmod(export.resolve("f"), 0600);
        connect().exchange(call).results(7).expect(0);
        assertThat(modeOf(export.resolve("f"))).isEqualTo(0600);
    }

    @Test
    void aChangedAclCountsAtOnce() throws IOException {
        alice.uid = STRANGER;
        alice.succeeds(file, Ops.read(Ops.ANONYMOUS, 0, 1));
        sh("setfacl -m u:$2:- \"$1\"", export.resolve("f"), STRANGER);
        alice.gets(Nfs4Status.ACCESS, file, Ops.read(Ops.ANONYMOUS, 0, 1));
        assertThat(Files.readString(export.resolve("f"))).isEqualTo("hello");
    }
}
