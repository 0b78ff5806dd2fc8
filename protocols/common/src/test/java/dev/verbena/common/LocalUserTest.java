package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The kernel is the judge. */
@EnabledOnOs(OS.LINUX)
class LocalUserTest {
    private static final int UID = OtherUser.UID;
    private static final int FILES = 150;

    /** Prints, for each file, the sum of the ways to open it that work: 1 to read, 2 to write, and 4 for both at once. */
    private static final String TRY_EACH = "exec 2>/dev/null; for f; do n=0; true <$f && n=1; true >>$f && n=$((n+2));"
            + " true <>$f && n=$((n+4)); echo $n; done";

    @TempDir
    Path folder;

    @Test
    void aUserMayOpenWhatTheKernelOpens() throws Exception {
        List<Path> files = randomFiles();
        for (List<Integer> groups : List.of(List.of(7001), List.of(7001, 7002), List.of(7003, 7002), List.of(7009))) {
            assertThat(opened(new LocalUser(UID, groups), files))
                    .isEqualTo(openedByKernel(groups, files))
                    .contains(0, 1, 2, 7);
        }
    }

    @Test
    void aUserWithNoEntryGetsWhatEveryChoiceOfGroupsWould() throws Exception {
        List<Path> files = randomFiles();
        List<Integer> common = new ArrayList<>(files.stream().map(_ -> 7).toList());
        for (int choice = 0; choice < 8; choice++) {
            int bits = choice;
            List<Integer> groups = Stream.of(7009, 7001, 7002, 7003)
                    .filter(id -> id == 7009 || (bits >> (id - 7001) & 1) != 0)
                    .toList();
            List<Integer> ways = openedByKernel(groups, files);
            for (int index = 0; index < files.size(); index++) {
                common.set(index, common.get(index) & ways.get(index));
            }
        }
        assertThat(new LocalUser(UID).groups()).isEmpty();
        assertThat(opened(new LocalUser(UID), files)).isEqualTo(common).contains(0, 1, 7);
    }

    @Test
    void aLinkDoesNotSpareTheDirectoriesOfItsTarget() throws Exception {
        run(List.of("sh", "-ec", "chmod 755 .; mkdir -m 700 shut; touch shut/f; chmod 666 shut/f; ln -s shut/f link"));
        LocalUser user = new LocalUser(UID);
        assertThat(user.mayOpen(folder.resolve("link"), LocalUser.READ)).isFalse();
        run(List.of("chmod", "711", "shut"));
        assertThat(user.mayOpen(folder.resolve("link"), LocalUser.READ)).isTrue();
    }

    @Test
    void directoriesThatChangePlacesMeanwhileDoNotSpareTheOneThatHoldsTheFile() throws Exception {
        run(List.of("sh", "-ec", "umask 022; chmod 755 .; mkdir -p a/d b/d; touch a/d/f b/d/f; chmod 700 a/d"));
        long descriptor =
                SystemCall.OPENAT.callWith(Linux.AT_FDCWD, SystemCall.bytesOf(folder.resolve("a/d/f")), Linux.O_PATH);
        LocalUser user = new LocalUser(UID, List.of(7009));
        assertThat(user.mayOpen(folder.resolve("b/d/f"), LocalUser.READ)).isTrue();
        FutureTask<Void> renames = new FutureTask<>(() -> {
            for (int round = 0; round < 10_000; round++) {
                Files.move(folder.resolve("a"), folder.resolve("c"), StandardCopyOption.ATOMIC_MOVE);
                Files.move(folder.resolve("b"), folder.resolve("a"), StandardCopyOption.ATOMIC_MOVE);
                Files.move(folder.resolve("c"), folder.resolve("b"), StandardCopyOption.ATOMIC_MOVE);
            }
            return null;
        });
        Thread.ofPlatform().start(renames);

        int admitted = 0;
        while (!renames.isDone()) {
            try {
                admitted += user.mayOpen(Path.of("/proc/self/fd/" + descriptor), LocalUser.READ) ? 1 : 0;
            } catch (IOException nameIsGone) {
                // That admits nobody either.
            }
        }
        SystemCall.CLOSE.call(descriptor);
        renames.get();

        assertThat(admitted).isZero();
    }

    @Test
    void theGroupsAreThoseThatIdPrints() throws Exception {
        for (String entry : run(List.of("sh", "-c", "getent passwd | cut -d: -f3 | uniq | head -n 40"))) {
            assertThat(new LocalUser(Integer.parseUnsignedInt(entry))
                            .groups().stream().map(Integer::toUnsignedString))
                    .containsExactly(run(List.of("id", "-G", entry)).getFirst().split(" ", -1));
        }
    }

    /** Each is in a directory of its own, and both have a random owner, group, mode and ACL. */
    private List<Path> randomFiles() throws IOException, InterruptedException {
        OtherUser.assumePossible();
        SplittableRandom random = new SplittableRandom(1);
        StringBuilder script = new StringBuilder("chmod 755 .\n");
        List<Path> files = new ArrayList<>();
        for (int index = 0; index < FILES; index++) {
            Path file = Files.createFile(
                    Files.createDirectory(folder.resolve("d" + index)).resolve("f"));
            files.add(file);
            for (Path each : List.of(file, file.getParent())) {
                // Most directories can be searched, or few files would be reached.
                int always = !each.equals(file) && random.nextInt(3) > 0 ? 1 : 0;
                Files.setAttribute(each, "unix:uid", random.nextInt(4) == 0 ? UID : 0);
                Files.setAttribute(each, "unix:gid", 7001 + random.nextInt(3));
                List<String> entries = new ArrayList<>(List.of("u::", "g::", "o::"));
                Stream.of("u:" + UID + ":", "g:7001:", "g:7002:", "m::")
                        .filter(_ -> random.nextInt(3) == 0)
                        .forEach(entries::add);
                entries.replaceAll(entry -> entry + (random.nextInt(8) | always));
                script.append("setfacl --set " + String.join(",", entries) + ' ' + folder.relativize(each) + '\n');
            }
        }
        run(List.of("sh", "-ec", script.toString()));
        return files;
    }

    private static List<Integer> opened(LocalUser user, List<Path> files) throws IOException {
        List<Integer> ways = new ArrayList<>();
        for (Path file : files) {
            ways.add((user.mayOpen(file, LocalUser.READ) ? 1 : 0)
                    + (user.mayOpen(file, LocalUser.WRITE) ? 2 : 0)
                    + (user.mayOpen(file, LocalUser.READ | LocalUser.WRITE) ? 4 : 0));
        }
        return ways;
    }

    private List<Integer> openedByKernel(List<Integer> groups, List<Path> files)
            throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(OtherUser.command(UID, groups, "bash", "-c", TRY_EACH, "bash"));
        files.forEach(file -> command.add(file.toString()));
        return run(command).stream().map(Integer::valueOf).toList();
    }

    private List<String> run(List<String> command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .start();
        List<String> lines = process.inputReader().lines().toList();
        assertThat(process.waitFor()).as("%s", lines).isZero();
        return lines;
    }
}
