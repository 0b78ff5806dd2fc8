package dev.verbena.nfs.directory;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.NfsException;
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
 * HMAC-SHA-256 over the label of the note's {@link Origin}, the inode number, the birth time and the two IDs, in unpadded
 * base64url.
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

    /** Made at its first use, so that a server which is root stores no key. */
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

    /** Returns the first of a file's notes that this server signed with that origin, or null. */
    @Nullable
    Note signed(List<Note> notes, Stat stat, Origin origin) {
        for (Note note : notes) {
            if (MessageDigest.isEqual(
                    note.name.getBytes(ISO_8859_1),
                    nameFor(stat, note.uid, note.gid, origin).getBytes(ISO_8859_1))) {
                return note;
            }
        }
        return null;
    }

    /** Gives a file this note in place of all others. The new one is set first, so that a crash never leaves it none. */
    void write(OpenDescriptor file, int uid, int gid, Origin origin) throws NfsException {
        // Two notes overflow an inode of ext4 into a block of 4 KiB. Changing the value of the one that stays moves it
        // back.
        int firstLength = on(file).isEmpty() ? 0 : 1;
        String first = nameFor(new Stat(file), uid, gid, origin);
        set(file, first, firstLength);
        // On overlayfs that may have copied the file up, which gives it another birth time.
        String name = nameFor(new Stat(file), uid, gid, origin);
        if (!name.equals(first)) {
            set(file, name, firstLength);
        }
        removeAllBut(file, name);
        if (firstLength > 0) {
            set(file, name, 0);
        }
    }

    private static void set(OpenDescriptor file, String name, int length) throws NfsException {
        Errno.check(SystemCall.SETXATTR.callWith(file.path(), name, new byte[length], length));
    }

    static void removeAllBut(OpenDescriptor file, @Nullable String kept) throws NfsException {
        for (Note note : on(file)) {
            if (!note.name.equals(kept)) {
                Errno.check(SystemCall.REMOVEXATTR.callWith(file.path(), note.name));
            }
        }
    }

    private String nameFor(Stat stat, int uid, int gid, Origin origin) {
        return PREFIX + "2." + Integer.toUnsignedString(uid) + '.' + Integer.toUnsignedString(gid) + '.'
                + macOf(origin.label, stat, (long) uid << Integer.SIZE | Integer.toUnsignedLong(gid));
    }

    /** Names an export. The name differs for a copy of the tree and under another key, as the MACs of its notes do. */
    String nameOfExport(Stat root, long generation) {
        return Long.toUnsignedString(root.inode) + '-' + macOf("export", root, generation);
    }

    private String macOf(String label, Stat stat, long subject) {
        Instant born = stat.born().orElse(Instant.EPOCH);
        byte[] code = sign(ByteBuffer.allocate(label.length() + 3 * Long.BYTES + Integer.BYTES)
                .put(label.getBytes(ISO_8859_1))
                .putLong(stat.inode)
                .putLong(born.getEpochSecond())
                .putInt(born.getNano())
                .putLong(subject)
                .array());
        return Base64.getUrlEncoder().withoutPadding().encodeToString(Arrays.copyOf(code, MAC_BYTES));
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

    /** Where the IDs of a signed note come from. */
    enum Origin {
        /** The server gave the file to them. */
        GIVEN(""),
        /** The server found them in a note that it had not signed, and which a local user could have set. */
        ADOPTED("adopted");

        private final String label;

        Origin(String label) {
            this.label = label;
        }
    }
}
