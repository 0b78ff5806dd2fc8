package dev.verbena.rdmacore;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NumberTableTest {
    private final NumberTable<Integer> table = new NumberTable<>();

    /** A table that copied or searched all its entries for each change would not finish. */
    @ParameterizedTest
    @ValueSource(ints = {1, 4096})
    void halfAMillionNumbersComeAndGo(int stride) {
        int count = 500_000;
        IntStream.range(0, count).forEach(i -> table.add(i * stride, i));
        IntStream.range(0, count).filter(i -> i % 2 == 0).forEach(i -> table.remove(i * stride, i));

        assertThat(IntStream.range(0, count).filter(i -> Integer.valueOf(i).equals(table.find(i * stride))))
                .hasSize(count / 2)
                .allMatch(i -> i % 2 == 1);
    }

    @Test
    void aNumberThatWasGivenOutAgainOutlastsTheRemovalOfItsFormerOwner() {
        table.add(7, 1);
        table.remove(7, 1);
        table.add(7, 2);
        table.remove(7, 1);

        List<Integer> all = new ArrayList<>();
        table.forEach(all::add);
        assertThat(all).containsExactly(2);
        assertThat(table.find(7)).isEqualTo(2);
    }
}
