package dev.verbena.common;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/** Runs commands as a user who is neither root nor the one who runs the tests. */
final class OtherUser {
    /** It is in no user database. */
    static final int UID = 61_501;

    private OtherUser() {}

    static void assumePossible() throws IOException {
        assumeTrue(UserIds.own() == 0, "only root can become another user");
    }

    /** The first group is the primary one. */
    static List<String> command(int uid, List<Integer> groups, String... words) {
        String all = String.join(",", groups.stream().map(String::valueOf).toList());
        return Stream.concat(
                        Stream.of("setpriv", "--reuid=" + uid, "--regid=" + groups.getFirst(), "--groups=" + all),
                        Stream.of(words))
                .toList();
    }
}
