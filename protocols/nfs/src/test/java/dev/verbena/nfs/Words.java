package dev.verbena.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/** XDR for tests, which shares no code with the product's. */
public final class Words {
    private final ByteBuffer bytes;

    public Words(byte[] bytes) {
        this.bytes = ByteBuffer.wrap(bytes);
    }

    /** Strings and arrays become opaques. Lists and other words are spliced in. */
    public static Words of(Object... items) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        for (Object item : items) {
            out.writeBytes(
                    switch (item) {
                        case Integer word -> ByteBuffer.allocate(4).putInt(word).array();
                        case Long hyper -> ByteBuffer.allocate(8).putLong(hyper).array();
                        case Boolean flag -> of(flag ? 1 : 0).rest();
                        case String text -> of((Object) text.getBytes(UTF_8)).rest();
                        case FileHandle handle -> of((Object) handle.toBytes()).rest();
                        case byte[] opaque ->
                            ByteBuffer.allocate(4 + (opaque.length + 3) / 4 * 4)
                                    .putInt(opaque.length)
                                    .put(opaque)
                                    .array();
                        case Words words -> words.rest();
                        case List<?> list -> of(list.toArray()).rest();
                        default -> throw new IllegalArgumentException(item.toString());
                    });
        }
        return new Words(out.toByteArray());
    }

    /** Returns a call with AUTH_SYS. */
    public static Words call(int xid, int program, int version, int procedure, int uid, Object... arguments) {
        return callAs(of(uid, uid, 0), xid, program, version, procedure, arguments);
    }

    /** Takes the user, the group and the array of further groups. */
    public static Words callAs(Words ids, int xid, int program, int version, int procedure, Object... arguments) {
        return of(xid, 0, 2, program, version, procedure, 1, of(0, "test", ids).rest(), 0, 0, of(arguments));
    }

    /** Takes the header of a successful reply. */
    public Words results(int xid) {
        return expect(xid, 1, 0, 0, 0, 0);
    }

    /** Takes these very items. */
    public Words expect(Object... items) {
        byte[] expected = of(items).rest();
        assertThat(HexFormat.of().formatHex(take(Math.min(expected.length, length()))))
                .isEqualTo(HexFormat.of().formatHex(expected));
        return this;
    }

    public void expectOnly(Object... items) {
        assertThat(expect(items).rest()).isEmpty();
    }

    public int word() {
        return bytes.getInt();
    }

    public long hyper() {
        return bytes.getLong();
    }

    public boolean flag() {
        return word() != 0;
    }

    public byte[] opaque() {
        byte[] data = take(word());
        take(-data.length & 3);
        return data;
    }

    public String text() {
        return new String(opaque(), UTF_8);
    }

    public byte[] take(int length) {
        byte[] data = new byte[length];
        bytes.get(data);
        return data;
    }

    public Words skip(int length) {
        take(length);
        return this;
    }

    public int length() {
        return bytes.remaining();
    }

    public byte[] rest() {
        return Arrays.copyOfRange(bytes.array(), bytes.position(), bytes.limit());
    }
}
