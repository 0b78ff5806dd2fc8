package dev.verbena.nfs.xdr;

/** The bytes are not what they should encode. */
public final class XdrException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public XdrException(String message) {
        super(message, null, false, false);
    }

    public static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new XdrException(otherwise);
        }
    }
}
