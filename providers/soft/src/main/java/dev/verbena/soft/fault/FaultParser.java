package dev.verbena.soft.fault;

import dev.verbena.soft.fault.Faults.Partition;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads {@code name=value} parts with commas between them. Case and spaces around any token do not matter. */
final class FaultParser {
    private static final String NAMES =
            "delay, loss, duplicate, reorder, corrupt, reset, partition, down, fail, seed, send, receive, ibv_*, rdma_*";
    private static final String TIMES = "; a time has a unit (us, ms, s, min, h) and is at most 24h";
    private static final String NUMBER = "(\\d{1,12}(?:\\.\\d{1,12})?|\\.\\d{1,12})";
    private static final Pattern TIME = Pattern.compile(NUMBER + "\\s*(us|ms|s|min|h)");
    private static final Pattern CHANCE = Pattern.compile(NUMBER + "\\s*%");
    private static final BigDecimal MAX_NANOS =
            BigDecimal.valueOf(Duration.ofDays(1).toNanos());
    private static final int MAX_OF_A_KIND = 64;
    private static final int MAX_QUOTED = 44;

    private final Set<String> seen = new HashSet<>();
    private final Map<String, Double> chances = new HashMap<>();
    private final List<Partition> partitions = new ArrayList<>();
    private final List<Partition> outages = new ArrayList<>();
    private final List<VerbFault> verbs = new ArrayList<>();
    private final List<String> calls;
    private long leastDelay;
    private long mostDelay;
    private long failingCall;
    private OptionalLong seed = OptionalLong.empty();
    private String part = "";

    private FaultParser(List<String> calls) {
        this.calls = calls;
    }

    static Faults parse(String specification, List<String> calls) {
        FaultParser parser = new FaultParser(calls);
        for (String part : specification.split(",", -1)) {
            if (!part.isBlank()) {
                parser.read(part.strip());
            }
        }
        return parser.result();
    }

    private void read(String next) {
        part = next;
        String[] halves = next.toLowerCase(Locale.ROOT).split("=", 2);
        String name = halves[0].strip();
        String value = halves.length == 2 ? halves[1].strip() : "";
        if (halves.length == 2 && value.contains("=")) {
            throw invalid("put a comma between faults, as in loss=1%,seed=7");
        }
        switch (name) {
            case "partition" -> readSpan(name, value, partitions);
            case "down" -> readSpan(name, value, outages);
            case String _
            when name.equals(VerbFault.SEND) || name.equals(VerbFault.RECEIVE) || VerbFaultParser.isCall(name) ->
                readVerbFault(name, value);
            default -> readSingle(name, value);
        }
    }

    private void readVerbFault(String name, String value) {
        VerbFault fault;
        try {
            fault = VerbFaultParser.parse(name, value, calls);
        } catch (IllegalArgumentException e) {
            throw invalid(String.valueOf(e.getMessage()));
        }
        if (verbs.size() == MAX_OF_A_KIND) {
            throw invalid("give at most " + MAX_OF_A_KIND + " faults of calls and requests");
        }
        if (!seen.add(name + '@' + fault.nth())) {
            throw invalid(name + " has two faults at " + fault.nth() + "; keep one");
        }
        verbs.add(fault);
    }

    private void readSingle(String name, String value) {
        switch (name) {
            case "delay" -> readDelay(value);
            case "loss", "duplicate", "reorder", "corrupt", "reset" -> chances.put(name, chance(name, value));
            case "fail" -> failingCall = whole(value, 1, "write which call fails, counting from 1, as in fail=12");
            case "seed" ->
                seed = OptionalLong.of(whole(value, Long.MIN_VALUE, "write a whole number of 64 bits, as in seed=7"));
            default -> throw invalid("write name=value, with one of: " + NAMES);
        }
        if (!seen.add(name)) {
            throw invalid(name + " is given twice; keep one");
        }
    }

    private void readDelay(String value) {
        String form = "write a time or a rising range, as in delay=5ms or delay=1ms..20ms" + TIMES;
        String[] ends = value.split("\\.\\.", 2);
        leastDelay = nanos(ends[0], form);
        mostDelay = nanos(ends[ends.length - 1], form);
        if (mostDelay < leastDelay) {
            throw invalid(form);
        }
    }

    private void readSpan(String name, String value, List<Partition> spans) {
        String form = "write when it starts and how long it lasts, as in " + name + "=2s+30s" + TIMES;
        String[] times = value.split("\\+", 2);
        long start = nanos(times[0], form);
        long length = times.length == 2 ? nanos(times[1], form) : 0;
        if (length == 0) {
            throw invalid(form);
        }
        if (spans.size() == MAX_OF_A_KIND) {
            throw invalid("give at most " + MAX_OF_A_KIND + (name.equals("down") ? " times down" : " partitions"));
        }
        spans.add(new Partition(start, start + length));
    }

    private long nanos(String text, String form) {
        if (text.strip().equals("0")) {
            return 0;
        }
        Matcher time = TIME.matcher(text.strip());
        if (!time.matches()) {
            throw invalid(form);
        }
        long unit = switch (time.group(2)) {
            case "us" -> 1_000;
            case "ms" -> 1_000_000;
            case "s" -> 1_000_000_000;
            case "min" -> 60_000_000_000L;
            default -> 3_600_000_000_000L;
        };
        BigDecimal nanos = new BigDecimal(time.group(1)).multiply(BigDecimal.valueOf(unit));
        if (nanos.compareTo(MAX_NANOS) > 0) {
            throw invalid(form);
        }
        return nanos.longValue();
    }

    private double chance(String name, String value) {
        Matcher chance = CHANCE.matcher(value.equals("0") ? "0%" : value);
        if (!chance.matches() || Double.parseDouble(chance.group(1)) > 100) {
            throw invalid("write a chance from 0% to 100%, as in " + name + "=0.5%");
        }
        return Double.parseDouble(chance.group(1)) / 100;
    }

    private long whole(String value, long least, String form) {
        try {
            long number = Long.parseLong(value);
            if (number < least) {
                throw invalid(form);
            }
            return number;
        } catch (NumberFormatException e) {
            throw invalid(form);
        }
    }

    private IllegalArgumentException invalid(String remedy) {
        String quoted = part.length() > MAX_QUOTED ? part.substring(0, MAX_QUOTED) + "..." : part;
        return new IllegalArgumentException("bad fault '" + quoted.replaceAll("\\p{Cc}", "?") + "': " + remedy);
    }

    private Faults result() {
        // Nothing passes a port that is down.
        partitions.addAll(outages);
        return new Faults(
                leastDelay,
                mostDelay,
                chances.getOrDefault("loss", 0.0),
                chances.getOrDefault("duplicate", 0.0),
                chances.getOrDefault("reorder", 0.0),
                chances.getOrDefault("corrupt", 0.0),
                chances.getOrDefault("reset", 0.0),
                merged(partitions),
                merged(outages),
                failingCall,
                List.copyOf(verbs),
                seed);
    }

    private static List<Partition> merged(List<Partition> partitions) {
        partitions.sort(Comparator.comparingLong(Partition::start));
        List<Partition> merged = new ArrayList<>();
        for (Partition next : partitions) {
            if (merged.isEmpty() || merged.getLast().end() < next.start()) {
                merged.add(next);
            } else {
                Partition last = merged.removeLast();
                merged.add(new Partition(last.start(), Math.max(last.end(), next.end())));
            }
        }
        return List.copyOf(merged);
    }
}
