package dev.verbena.cli;

import dev.verbena.ProviderInfo;
import dev.verbena.Verbena;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/** The installed providers, and those that {@code --provider} can name although their module is absent. */
final class KnownProviders {
    private static final List<ProviderInfo> WHEN_ABSENT = List.of(
            absent("iwarp", "software iWARP over TCP", "the iWARP module", "build again"),
            absent("roce", "software RoCEv2 over UDP", "the RoCEv2 module", "build again"),
            absent(
                    "native",
                    "RDMA adapters, through rdma-core",
                    "the module that calls libibverbs and librdmacm",
                    "build again"));

    private KnownProviders() {}

    static List<ProviderInfo> list() {
        List<ProviderInfo> all = new ArrayList<>(Verbena.providers());
        for (ProviderInfo candidate : WHEN_ABSENT) {
            if (all.stream().noneMatch(installed -> installed.name().equals(candidate.name()))) {
                all.add(candidate);
            }
        }
        List<String> order = WHEN_ABSENT.stream().map(ProviderInfo::name).toList();
        all.sort(Comparator.comparingInt(
                provider -> order.contains(provider.name()) ? order.indexOf(provider.name()) : order.size()));
        return all;
    }

    private static ProviderInfo absent(String name, String description, String missing, String remedy) {
        return new ProviderInfo(
                name, description, List.of(), Optional.of("this build lacks " + missing + "; " + remedy));
    }
}
