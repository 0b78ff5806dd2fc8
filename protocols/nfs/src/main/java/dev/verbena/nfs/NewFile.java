package dev.verbena.nfs;

import static java.util.Objects.requireNonNull;

/** What to {@linkplain Node#create create}. A server always gives its volume a mode, an owner and a group. Immutable. */
public final class NewFile {
    private final FileType type;
    private final AttributeChanges attributes;
    private final byte[] target;
    private final int major;
    private final int minor;

    private NewFile(FileType type, AttributeChanges attributes, byte[] target, int major, int minor) {
        this.type = requireNonNull(type);
        this.attributes = requireNonNull(attributes);
        this.target = target;
        this.major = major;
        this.minor = minor;
    }

    /** Describes anything but a symbolic link. */
    public static NewFile of(FileType type) {
        if (type == FileType.SYMBOLIC_LINK) {
            throw new IllegalArgumentException("a symbolic link needs a target; call NewFile.symbolicLink");
        }
        return new NewFile(type, AttributeChanges.none(), new byte[0], 0, 0);
    }

    public static NewFile symbolicLink(byte[] target) {
        return new NewFile(FileType.SYMBOLIC_LINK, AttributeChanges.none(), target.clone(), 0, 0);
    }

    public NewFile withAttributes(AttributeChanges initial) {
        return new NewFile(type, initial, target, major, minor);
    }

    public NewFile withDevice(int major, int minor) {
        return new NewFile(type, attributes, target, major, minor);
    }

    public FileType type() {
        return type;
    }

    public AttributeChanges attributes() {
        return attributes;
    }

    /** Returns where a symbolic link points. */
    public byte[] target() {
        return target.clone();
    }

    public int major() {
        return major;
    }

    public int minor() {
        return minor;
    }
}
