package dev.verbena.iser.identity;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.iser.MemoryDisk;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RecordsTest {
    @TempDir
    Path folder;

    @Test
    void aFullLedgerDropsTheOldestClaimThatFreesNoName() throws IOException {
        ClaimStore store = new ClaimStore();
        store.put(new NaaClaim(DiskToName.nameFrom("other/0"), Fingerprint.ofName("first"), "-"));
        while (store.claims.size() < 16_384) {
            Fingerprint owner = Fingerprint.ofName("disk " + store.claims.size());
            store.put(new NaaClaim(DiskToName.nameFrom(owner.essence()), owner, "-"));
        }
        store.save(folder);
        List<NaaClaim> before = List.copyOf(store.claims.values());

        NaaAssigner.assign("target", List.of(new MemoryDisk(512)), folder);

        ClaimStore after = new ClaimStore();
        after.load(folder);
        assertThat(after.claims.size()).isEqualTo(16_384);
        assertThat(after.claims.values().stream().limit(2)).containsExactly(before.get(0), before.get(2));
    }

    @Test
    void aFingerprintWithoutNativeAccessMatchesOneWithIt() {
        Fingerprint full = new Fingerprint("12", "monday", "aa", "here");
        assertThat(full.matches(new Fingerprint("12", "monday", "-", "there"))).isTrue();
        assertThat(full.matches(new Fingerprint("12", "tuesday", "-", "here"))).isFalse();
        assertThat(full.matches(new Fingerprint("12", "monday", "bb", "here"))).isFalse();
        assertThat(full.matches(new Fingerprint("12", "-", "-", "here"))).isTrue();
        assertThat(full.matches(new Fingerprint("12", "-", "-", "there"))).isFalse();
    }

    @Test
    void aDeviceIsKnownByItsOwnNameAndAPartitionAlsoByItsStart() throws IOException {
        for (String attribute : List.of(
                "sda/device/wwid=naa.1",
                "sdb/device/wwid=naa.1",
                "sdc/device/wwid=naa.2",
                "sda/1/start=2048",
                "sdb/1/start=2048",
                "sda/2/start=4096",
                "vda/serial=")) {
            String[] parts = attribute.split("=", -1);
            Files.createDirectories(folder.resolve(parts[0]).getParent());
            Files.writeString(folder.resolve(parts[0]), parts[1] + '\n');
        }
        assertThat(device("sda")).isEqualTo(device("sdb"));
        assertThat(device("sda/1")).isEqualTo(device("sdb/1"));
        assertThat(List.of(device("sda"), device("sdc"), device("sda/1"), device("sda/2")))
                .doesNotHaveDuplicates();
        assertThat(Fingerprint.ofSysfs(folder.resolve("vda"))).isEmpty();
    }

    private Fingerprint device(String name) throws IOException {
        return Fingerprint.ofSysfs(folder.resolve(name)).orElseThrow();
    }
}
