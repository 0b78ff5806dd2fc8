package dev.verbena.soft.fault;

import static java.util.Map.entry;

import dev.verbena.Status;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a part such as {@code ibv_reg_mr=ENOMEM@3} or {@code send=RETRY_EXC_ERR@10}. */
final class VerbFaultParser {
    /** The calls that a software device can fail by itself, for a Java program. */
    static final List<String> DEVICE_CALLS = List.of(
            "ibv_alloc_pd",
            "ibv_reg_mr",
            "ibv_alloc_mw",
            "ibv_create_cq",
            "ibv_create_srq",
            "ibv_create_qp",
            "ibv_modify_qp",
            "ibv_create_ah",
            "rdma_listen",
            "rdma_connect");

    private static final Pattern VALUE = Pattern.compile("(?:IBV_WC_)?(\\w+)\\s*(?:@\\s*0*([1-9]\\d{0,17}))?");

    private static final Map<String, Status> C_STATUSES = Map.ofEntries(
            entry("WR_FLUSH_ERR", Status.FLUSHED),
            entry("LOC_LEN_ERR", Status.LOCAL_LENGTH_ERROR),
            entry("LOC_PROT_ERR", Status.LOCAL_PROTECTION_ERROR),
            entry("LOC_QP_OP_ERR", Status.LOCAL_OPERATION_ERROR),
            entry("MW_BIND_ERR", Status.WINDOW_BIND_ERROR),
            entry("REM_ACCESS_ERR", Status.REMOTE_ACCESS_ERROR),
            entry("REM_INV_REQ_ERR", Status.REMOTE_INVALID_REQUEST),
            entry("REM_OP_ERR", Status.REMOTE_OPERATION_ERROR),
            entry("RNR_RETRY_EXC_ERR", Status.RECEIVER_NOT_READY),
            entry("RETRY_EXC_ERR", Status.RETRY_EXCEEDED));

    private VerbFaultParser() {}

    static boolean isCall(String name) {
        return name.startsWith("ibv_") || name.startsWith("rdma_");
    }

    /** The message of what it throws is the remedy. */
    static VerbFault parse(String name, String value, List<String> calls) {
        if (isCall(name) && !calls.contains(name)) {
            throw new IllegalArgumentException("the calls that can fail are " + String.join(", ", calls));
        }
        Matcher parts = VALUE.matcher(value.toUpperCase(Locale.ROOT));
        if (!parts.matches()) {
            throw new IllegalArgumentException("write how it fails, and which one counting from 1, as in " + name
                    + (isCall(name) ? "=ENOMEM@3" : "=LOC_PROT_ERR@3"));
        }
        long nth = parts.group(2) == null ? 1 : Long.parseLong(parts.group(2));
        return isCall(name)
                ? new VerbFault.Call(name, nth, errnoOf(parts.group(1)))
                : new VerbFault.Request(name, nth, statusOf(parts.group(1)));
    }

    private static Errno errnoOf(String name) {
        try {
            return Errno.valueOf(name);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("choose an error from " + Arrays.toString(Errno.values()), e);
        }
    }

    /** It takes Java's names too. */
    private static Status statusOf(String name) {
        return C_STATUSES.entrySet().stream()
                .filter(each ->
                        each.getKey().equals(name) || each.getValue().name().equals(name))
                .map(Map.Entry::getValue)
                .findFirst()
                .orElseThrow(() ->
                        new IllegalArgumentException("choose a status from " + new TreeSet<>(C_STATUSES.keySet())));
    }
}
