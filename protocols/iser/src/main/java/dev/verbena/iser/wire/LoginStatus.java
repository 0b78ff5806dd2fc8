package dev.verbena.iser.wire;

import java.util.Arrays;
import java.util.HexFormat;

/** Why a login is refused (RFC 7143, 11.13.5). */
public enum LoginStatus {
    MOVED(0x0101, "the target has moved"),
    MOVED_FOR_GOOD(0x0102, "the target has moved for good"),
    INITIATOR_ERROR(0x0200, "the request is faulty"),
    AUTHENTICATION_FAILED(0x0201, "authentication failed; check the CHAP name and secret"),
    NOT_AUTHORIZED(0x0202, "this initiator is not allowed"),
    NOT_FOUND(0x0203, "there is no target of that name"),
    UNSUPPORTED_VERSION(0x0205, "the version of iSCSI is not supported"),
    MISSING_PARAMETER(0x0207, "a name is missing"),
    UNSUPPORTED_SESSION_TYPE(0x0209, "the type of session is not supported"),
    NO_SUCH_SESSION(0x020A, "a session has only one connection"),
    INVALID_DURING_LOGIN(0x020B, "only a login may come first"),
    UNAVAILABLE(0x0301, "the target is unavailable"),
    OUT_OF_RESOURCES(0x0302, "the target is out of resources");

    /** Where a response has it. */
    public static final int AT = 36;

    /** The class, which is the first byte, of a status that names another portal. */
    public static final int REDIRECTION = 1;

    public static final int SECURITY_STAGE = 0;
    public static final int OPERATIONAL_STAGE = 1;
    public static final int FULL_FEATURES = 3;

    public final int code;
    private final String text;

    LoginStatus(int code, String text) {
        this.code = code;
        this.text = text;
    }

    public LoginException toException(String why) {
        return new LoginException(code, why, null);
    }

    public void when(boolean condition, String why) throws LoginException {
        if (condition) {
            throw toException(why);
        }
    }

    public static String describe(int code) {
        return Arrays.stream(values())
                        .filter(status -> status.code == code)
                        .map(status -> status.text)
                        .findAny()
                        .orElse("it failed")
                + " (status " + HexFormat.of().toHexDigits((short) code) + ")";
    }
}
