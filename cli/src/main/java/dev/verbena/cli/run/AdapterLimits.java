package dev.verbena.cli.run;

import dev.verbena.cli.support.ByteSizes;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import picocli.CommandLine.TypeConversionException;

/** Reads the value of {@code --limits}: adapters' names and {@code name=value}, with commas between them. The lowest value of each limit counts. */
final class AdapterLimits {
    /** A device may lack these altogether. */
    private static final List<String> OPTIONAL =
            List.of("atomic_cap", "max_inline_data", "max_mcast_grp", "max_mw", "max_srq", "memlock");

    private static final List<String> NEEDED = List.of(
            "max_ah max_cq max_cqe max_mr max_msg_sz max_pd max_qp max_qp_init_rd_atom max_qp_rd_atom max_qp_wr max_sge max_sge_rd max_srq_sge max_srq_wr mtu"
                    .split(" ", -1));

    /** From the drivers in Linux 6.12 and rdma-core. interop/shim/profiles.c names the source of each value, and those that firmware decides. */
    private static final Map<String, String> ADAPTERS = Map.of(
            "mlx5",
            "max_qp_wr=8192,max_sge=30,max_sge_rd=30,max_qp_rd_atom=16,max_qp_init_rd_atom=16,max_inline_data=828,max_msg_sz=1G",
            "bnxt_re",
            "max_qp_wr=4351,max_sge=6,max_sge_rd=6,max_qp_rd_atom=126,max_qp_init_rd_atom=126,max_inline_data=96,max_msg_sz=1G,"
                    + "max_mw=0,max_mcast_grp=0",
            "irdma",
            "max_qp_wr=4063,max_cqe=1048574,max_sge=13,max_sge_rd=13,max_qp_rd_atom=127,max_inline_data=101,max_msg_sz=2147483647,"
                    + "atomic_cap=0,max_srq=0",
            "cxgb4",
            "max_qp_wr=8189,max_cqe=65518,max_sge=4,max_sge_rd=1,max_qp_rd_atom=32,max_qp_init_rd_atom=32,max_inline_data=280,"
                    + "atomic_cap=0,max_mw=0,max_mcast_grp=0");

    private AdapterLimits() {}

    /** @throws IllegalArgumentException naming the part that is wrong */
    static Map<String, Long> parse(String specification) {
        Map<String, Long> limits = new TreeMap<>();
        for (String part : specification.toLowerCase(Locale.ROOT).split(",", -1)) {
            String[] halves = part.split("=", 2);
            String name = halves[0].strip();
            if (halves.length == 2) {
                limits.merge(name, valueOf(name, halves[1].strip()), Math::min);
            } else if (ADAPTERS.containsKey(name)) {
                parse(ADAPTERS.get(name)).forEach((key, value) -> limits.merge(key, value, Math::min));
            } else if (!name.isEmpty()) {
                throw new IllegalArgumentException("'" + name + "' is neither name=value nor one of the adapters "
                        + new TreeSet<>(ADAPTERS.keySet()));
            }
        }
        return limits;
    }

    private static long valueOf(String name, String text) {
        if (!OPTIONAL.contains(name) && !NEEDED.contains(name)) {
            TreeSet<String> all = new TreeSet<>(NEEDED);
            all.addAll(OPTIONAL);
            throw new IllegalArgumentException("unknown limit '" + name + "'; choose from " + all);
        }
        long value;
        try {
            value = new ByteSizes().convert(text);
        } catch (TypeConversionException e) {
            throw new IllegalArgumentException(name + ": " + e.getMessage(), e);
        }
        if (name.equals("mtu") && (value < 256 || value > 4096 || Long.bitCount(value) != 1)) {
            throw new IllegalArgumentException("mtu must be 256, 512, 1024, 2048 or 4096");
        }
        if (value == 0 && NEEDED.contains(name)) {
            throw new IllegalArgumentException(name + " must be at least 1");
        }
        return value;
    }
}
