package dev.verbena.iser.wire;

import java.net.ProtocolException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.util.List;

/** One side's name and secret, and the responses that prove it (RFC 1994; RFC 7143, 12.1.3). Immutable. */
public final class Chap {
    /** By their numbers, the strongest first. */
    public static final List<String> ALGORITHMS = List.of("8", "7", "6", "5");

    private static final List<String> DIGESTS = List.of("SHA3-256", "SHA-256", "SHA-1", "MD5");
    private static final SecureRandom RANDOM = new SecureRandom();

    public final String name;
    private final byte[] secret;

    public Chap(String name, byte[] secret) {
        this.name = name;
        this.secret = secret.clone();
    }

    boolean sharesSecretWith(Chap other) {
        return MessageDigest.isEqual(secret, other.secret);
    }

    /** Adds a fresh challenge to a text. It is as long as the sum, as Linux expects. */
    public static TextParameters challenge(String algorithm, TextParameters into) {
        byte[] bytes = new byte[digestOf(algorithm).getDigestLength()];
        RANDOM.nextBytes(bytes);
        return into.add("CHAP_I", RANDOM.nextInt(256)).addBinary("CHAP_C", bytes);
    }

    public void answer(String algorithm, TextParameters challenge, TextParameters into) throws ProtocolException {
        into.add("CHAP_N", name).addBinary("CHAP_R", sum(algorithm, challenge));
    }

    public boolean isProvedBy(String algorithm, TextParameters challenge, TextParameters answer)
            throws ProtocolException {
        return MessageDigest.isEqual(sum(algorithm, challenge), answer.getBinary("CHAP_R"))
                && answer.get("CHAP_N").equals(name);
    }

    private byte[] sum(String algorithm, TextParameters challenge) throws ProtocolException {
        MessageDigest digest = digestOf(algorithm);
        digest.update((byte) TextParameters.number(challenge.get("CHAP_I"), 0, 255)
                .orElseThrow(() -> new ProtocolException("CHAP_I is not a byte")));
        digest.update(secret);
        return digest.digest(challenge.getBinary("CHAP_C"));
    }

    private static MessageDigest digestOf(String algorithm) {
        try {
            return MessageDigest.getInstance(DIGESTS.get(ALGORITHMS.indexOf(algorithm)));
        } catch (NoSuchAlgorithmException e) {
            throw new LinkageError("the JDK lacks a digest", e);
        }
    }
}
