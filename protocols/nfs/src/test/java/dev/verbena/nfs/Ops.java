package dev.verbena.nfs;

import java.util.List;
import java.util.stream.IntStream;

/** NFSv4.1 operations for tests, by the numbers of RFC 5662. */
public final class Ops {
    public static final Words ROOT = Words.of(24);
    public static final Words GETFH = Words.of(10);
    public static final Words SAVEFH = Words.of(32);
    public static final Words RESTOREFH = Words.of(31);
    public static final Words ANONYMOUS = Words.of(0, 0, 0L);
    public static final Words CURRENT = Words.of(1, 0, 0L);
    public static final Words NO_ATTRIBUTES = Words.of(0, 0);
    public static final Words RECLAIM_COMPLETE = Words.of(58, false);
    public static final int READ = 1;
    public static final int WRITE = 2;
    public static final int BOTH = 3;

    private Ops() {}

    public static Words compound(Words... operations) {
        return Words.of("tag", 1, operations.length, List.of(operations));
    }

    public static Words exchangeId(String owner, long verifier, int flags) {
        return Words.of(42, verifier, owner, flags, 0, 0);
    }

    /** Asks as Linux does. */
    public static Words createSession(long client, int sequence) {
        return createSession(client, sequence, Words.of(0, 1_049_620, 1_049_480, 7584, 16, 64, 0));
    }

    public static Words createSession(long client, int sequence, Words channel) {
        return Words.of(
                43, client, sequence, 3, channel, 0, 4096, 4096, 0, 2, 16, 0, 0x4000_0000, 1, 1, 0, "host", 0, 0, 0);
    }

    public static Words bitmap(int... attributes) {
        int[] words = new int[IntStream.of(attributes).max().orElse(-32) / 32 + 1];
        IntStream.of(attributes).forEach(bit -> words[bit / 32] |= 1 << bit);
        return Words.of(words.length, IntStream.of(words).boxed().toList());
    }

    public static Words attribute(int number, Object... value) {
        return Words.of(bitmap(number), Words.of(value).rest());
    }

    public static Words putFh(FileHandle file) {
        return Words.of(22, file);
    }

    public static Words lookUp(String name) {
        return Words.of(15, name);
    }

    public static Words getAttr(int... attributes) {
        return Words.of(9, bitmap(attributes));
    }

    public static Words open(String owner, int access, int deny, Object... howAndClaim) {
        return Words.of(18, 0, access, deny, 0L, owner, Words.of(howAndClaim));
    }

    public static Words openCurrent(String owner, int access, int deny) {
        return open(owner, access, deny, false, 4);
    }

    public static Words reclaim(String owner, int access, int deny) {
        return open(owner, access, deny, false, 1, 0);
    }

    public static Words close(Words id) {
        return Words.of(4, 0, id);
    }

    public static Words read(Words id, long offset, int count) {
        return Words.of(25, id, offset, count);
    }

    public static Words write(Words id, long offset, int stability, String data) {
        return Words.of(38, id, offset, stability, data);
    }

    public static Words firstLock(int type, boolean reclaim, long offset, long length, Words open, String owner) {
        return Words.of(12, type, reclaim, offset, length, true, 0, open, 0, 0L, owner);
    }

    public static Words lock(int type, long offset, long length, Words locks) {
        return Words.of(12, type, false, offset, length, false, locks, 0);
    }

    public static Words testLock(int type, long offset, long length) {
        return Words.of(13, type, offset, length, 0L, "tester");
    }

    public static Words unlock(long offset, long length, Words locks) {
        return Words.of(14, WRITE, 0, locks, offset, length);
    }
}
