package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Addresses;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** QEMU and libiscsi as judges. Both print errors that they go on from, so standard error must stay empty. */
class StockClientsTest extends Served {
    @TempDir
    Path folder;

    /** It takes the place of another disk, so the tools also meet the unit attentions of a changed LUN. */
    private void serveAFile(int blockSize) throws IOException {
        Shell.run("truncate -s 300M \"$1\"/disk", folder);
        disks = List.of(own(Disk.ofFile(folder.resolve("disk"), blockSize)));
        restart(IserServerOptions.defaults());
    }

    /** The script has the disk's URL in $lun, and the portal's in $portal. */
    private String quietly(String script) throws IOException {
        String output = Shell.run(
                "cd \"$1\"; portal=iscsi://$2; lun=$portal/$3/0; { " + script
                        + "; } 2>errors || { cat errors; false; }",
                folder,
                Addresses.format(server.localAddress()),
                NAME);
        assertThat(folder.resolve("errors")).as(script).isEmptyFile();
        return output;
    }

    @Test
    void qemuThatOnlyReconnectsDoesNotWriteToTheDiskThatTookItsLun() throws Exception {
        Shell.assume("qemu-img --help | grep -qw iscsi && command -v qemu-io");
        Path other = Files.write(folder.resolve("other"), new byte[MIB]);
        Process qemu =
                Shell.start("exec qemu-io -f raw iscsi://$1/$2/0", Addresses.format(server.localAddress()), NAME);
        own(qemu::destroy);
        try (Writer commands = qemu.outputWriter(UTF_8)) {
            commands.write("write 0 4k\n");
            commands.flush();
            assertThat(qemu.inputReader(UTF_8).readLine()).contains("wrote 4096");
            disks = List.of(own(Disk.ofFile(other, 512)));
            restart(IserServerOptions.defaults());
            commands.write("write 0 4k\n");
        }
        assertThat(qemu.inputReader(UTF_8).lines()).anyMatch(line -> line.contains("write failed"));
        assertThat(other).hasBinaryContent(new byte[MIB]);
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 4096})
    void qemuCopiesMapsAndDiscards(int blockSize) throws IOException {
        Shell.assume("qemu-img --help | grep -qw iscsi && command -v qemu-io");
        serveAFile(blockSize);
        Files.write(folder.resolve("source"), random(4 * MIB));

        assertThat(quietly("qemu-img info $lun")).contains("314572800 bytes");
        quietly("truncate -s 300M source; qemu-img convert -n -f raw -O raw source $lun; cmp source disk");
        assertThat(quietly("qemu-img compare -f raw -F raw source $lun")).contains("identical");
        assertThat(quietly("qemu-io -f raw -c 'discard 0 2M' $lun >/dev/null; qemu-img map -f raw --output json $lun")
                        .lines())
                .satisfiesExactly(
                        line -> assertThat(line).contains("\"length\": 2097152", "\"data\": false"),
                        line -> assertThat(line).contains("\"length\": 2097152", "\"data\": true"),
                        line -> assertThat(line).contains("\"start\": 4194304", "\"data\": false"));
        quietly("qemu-img convert -f raw -O raw $lun copy; cmp copy disk");
        quietly("qemu-img dd -f raw -O raw bs=1M count=4 if=$lun of=head; cmp -n 4M head disk");
        quietly("qemu-img bench -f raw -c 200 $lun; qemu-img bench -f raw -w -c 200 --flush-interval 64 $lun");
        assertThat(quietly("qemu-io -f raw -c 'write -P 7 512 3M' -c 'write -z 1024 40M' -c 'write -z -u 4096 290M'"
                        + " -c 'read -P 7 512 512' -c 'read -P 0 1024 5M' -c flush $lun"))
                .doesNotContain("failed");
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 4096})
    void libiscsisToolsRun(int blockSize) throws IOException {
        Shell.assumePresent("iscsi-ls");
        serveAFile(blockSize);

        assertThat(quietly("iscsi-ls -s $portal")).contains(NAME, "Lun:0");
        assertThat(quietly("iscsi-inq $lun; for page in 0 128 131 176 177 178; do iscsi-inq -e 1 -c $page $lun; done"))
                .containsPattern("Unit Serial Number:.3\\p{XDigit}{15}");
        assertThat(quietly("iscsi-readcapacity16 $lun")).contains("LBPME:1", "Total size:314572800");
        assertThat(quietly("iscsi-swp --swp on $lun; iscsi-swp --swp off $lun; iscsi-swp $lun"))
                .containsSubsequence("SWP:0", "SWP:1", "SWP:0");
        assertThat(quietly("iscsi-perf -t 1 $lun")).contains("finished");
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 4096})
    void libiscsisSuitePasses(int blockSize) throws IOException {
        Shell.assumePresent("iscsi-test-cu");
        serveAFile(blockSize);

        String report = quietly("iscsi-test-cu --dataloss --test ALL $lun $lun 2>&1 || true");

        assertThat(report).containsPattern("tests +2\\d\\d +2\\d\\d ");
        // In libiscsi 1.19, one test asks for the status of block 9 and expects that of block 16.
        // With blocks of 4096, that test and one other write more at once than the Block Limits page allows.
        assertThat(report.lines().filter(line -> line.matches(" +\\d+\\. test_.*")))
                .allMatch(line -> line.contains("test_get_lba_status_unmap_single.c")
                        || (blockSize == 4096 && line.contains("test_extendedcopy_simple.c")));
        // The tests of DataSN print the errors that they ask for.
        assertThat(report.lines()
                        .filter(line ->
                                line.matches(".*\\[(FAILED|WARNING)] .*") && !line.matches(".*(CU_FAIL|0x4705).*")))
                .allMatch(line -> line.matches(".*WRITE1[06] command failed .*INVALID_FIELD_IN_CDB.*"))
                .hasSizeLessThanOrEqualTo(blockSize == 4096 ? 2 : 0);
        assertThat(report)
                .doesNotContainPattern("(GET_?LBA_?STATUS|MODESELECT\\d+|_OPCODES|COMPAREANDWRITE) is not impl");
    }
}
