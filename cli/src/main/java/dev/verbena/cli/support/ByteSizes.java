package dev.verbena.cli.support;

import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads and writes numbers of bytes. Every unit is a power of 1,024. */
public final class ByteSizes implements ITypeConverter<Long> {
    private static final Pattern SIZE = Pattern.compile("(\\d+(?:\\.\\d+)?)\\h*(?:B|BYTES?|([KMGT])I?B?)?");
    private static final List<String> UNITS = List.of("B", "KiB", "MiB", "GiB", "TiB");

    @Override
    public Long convert(String text) {
        Matcher size = SIZE.matcher(text.strip().toUpperCase(Locale.ROOT));
        if (!size.matches()) {
            throw new TypeConversionException("'" + text + "' is not a size; write it as 4096, 4k, 4KB, 4KiB or 1.5M");
        }
        int unit = size.group(2) == null ? 0 : UNITS.indexOf(size.group(2) + "iB");
        BigDecimal bytes = new BigDecimal(size.group(1)).multiply(BigDecimal.valueOf(1L << (10 * unit)));
        // In many countries 4.000 is four thousand.
        if (bytes.stripTrailingZeros().scale() > 0 || (unit == 0 && bytes.scale() > 0)) {
            throw new TypeConversionException("'" + text + "' is not a whole number of bytes");
        }
        try {
            return bytes.longValueExact();
        } catch (ArithmeticException e) {
            throw new TypeConversionException("'" + text + "' is too large a size");
        }
    }

    /** Uses the largest unit that is exact. */
    public static String format(long bytes) {
        int unit = bytes == 0 ? 0 : Math.min(Long.numberOfTrailingZeros(bytes) / 10, UNITS.size() - 1);
        return (bytes >> (10 * unit)) + " " + UNITS.get(unit);
    }
}
