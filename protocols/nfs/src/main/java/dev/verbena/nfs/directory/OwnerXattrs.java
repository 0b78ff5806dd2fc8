package dev.verbena.nfs.directory;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * The notes by which a server that is not root gives a file another owner. Thread-safe.
 *
 * <p>A note is the name of an empty extended attribute, because names can be listed whatever the file's mode:
 *
 * <pre>
 * user.verbena.owner.2.UID.GID.MAC    format 2
 * user.verbena.owner.1.UID.GID        format 1, which is read but not written
 * </pre>
 *
 * <p>Whoever may write to a file can set such a name. The MAC shows that the server did: it is the first 8 bytes of an
 * HMAC-SHA-256 over the inode number, the birth time and the two IDs, in unpadded base64url.
 */
final class OwnerXattrs {
    private static final String PREFIX = "user.verbena.owner.";
    private static final Pattern NOTE = Pattern.compile(
            "(?:^|\0)(" + Pattern.quote(PREFIX) + "[12]\\.(\\d{1,10})\\.(\\d{1,10})(?:\\.[\\w-]{11})?)(?=\0)");
    private static final String ALGORITHM = "HmacSHA256";
    private static final int KEY_BYTES = 32;
    private static final int MAC_BYTES = 8;
    private static final int SHORT_LIST = 256;
    private static final int LONGEST_LIST = 65_536;

    private final VolumeState state;

    /** Made at its first use, so that a server which gives no file away stores no key. */
    private @Nullable Mac mac;

    OwnerXattrs(VolumeState state) {
        this.state = state;
    }

    /** Returns all of a file's notes. The server leaves one, but a crash or another user can leave more. */
    static List<Note> on(OpenDescriptor file) {
        return NOTE.matcher(attributeNames(file, SHORT_LIST))
                .results()
                .map(note -> new Note(
                        note.group(1), (int) Long.parseLong(note.group(2)), (int) Long.parseLong(note.group(3))))
                .toList();
    }

    private static String attributeNames(OpenDescriptor file, int room) {
        ByteBuffer names = ByteBuffer.allocate(room);
        long length = SystemCall.LISTXATTR.callWith(file.path(), names, room);
        return length == -Linux.ERANGE && room < LONGEST_LIST
                ? attributeNames(file, LONGEST_LIST)
                : new String(names.array(), 0, (int) Math.max(0, length), ISO_8859_1);
    }

    /**
     * Returns the note that counts, or null.
     *
     * @param authenticOnly whether to pass over a note without the right MAC, as one of format 1 or on a copied file is
     */
    @Nullable
    Note find(OpenDescriptor file, Stat stat, boolean authenticOnly) {
        List<Note> notes = on(file);
        Note any = authenticOnly || notes.isEmpty() ? null : notes.getFirst();
        return any != null && notes.size() == 1
                ? any
                : notes.stream()
                        .filter(note -> isAuthentic(note, stat))
                        .findFirst()
                        .orElse(any);
    }

    private boolean isAuthentic(Note note, Stat stat) {
        return MessageDigest.isEqual(
                note.name.getBytes(ISO_8859_1),
                nameFor(stat, note.uid, note.gid).getBytes(ISO_8859_1));
    }

    String nameFor(Stat stat, int uid, int gid) {
        Instant born = stat.born().orElse(Instant.EPOCH);
        byte[] code = sign(ByteBuffer.allocate(2 * Long.BYTES + 3 * Integer.BYTES)
                .putLong(stat.inode)
                .putLong(born.getEpochSecond())
                .putInt(born.getNano())
                .putInt(uid)
                .putInt(gid)
                .array());
        return PREFIX + "2." + Integer.toUnsignedString(uid) + '.' + Integer.toUnsignedString(gid) + '.'
                + Base64.getUrlEncoder().withoutPadding().encodeToString(Arrays.copyOf(code, MAC_BYTES));
    }

    private synchronized byte[] sign(byte[] message) {
        if (mac == null) {
            byte[] fresh = new byte[KEY_BYTES];
            new SecureRandom().nextBytes(fresh);
            byte[] key = state.firstValue(
                    "owner-key",
                    fresh,
                    "after a restart, this machine's other users will not own the files that they made");
            try {
                mac = Mac.getInstance(ALGORITHM);
                mac.init(new SecretKeySpec(key, ALGORITHM));
            } catch (GeneralSecurityException e) {
                throw new AssertionError("every JDK has " + ALGORITHM, e);
            }
        }
        return mac.doFinal(message);
    }

    record Note(String name, int uid, int gid) {}
}
