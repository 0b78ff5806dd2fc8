package dev.verbena.iser.server;

import static dev.verbena.iser.wire.TextParameters.choose;
import static java.util.Objects.requireNonNull;

import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.ChapSecrets;
import dev.verbena.iser.wire.LoginException;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.TextParameters;
import java.net.ProtocolException;
import java.util.Arrays;
import java.util.List;
import java.util.Set;

/** The security stage of a login (RFC 7143, 12.1). */
final class Authentication {
    static final Set<String> KEYS = Set.of("AuthMethod", "CHAP_A", "CHAP_I", "CHAP_C", "CHAP_N", "CHAP_R");

    private final ChapSecrets secrets;
    private Step step;
    private String algorithm = "";
    private TextParameters challenge = new TextParameters();

    Authentication(ChapSecrets secrets) {
        this.secrets = secrets;
        step = secrets.initiator() == null ? Step.DONE : Step.METHOD;
    }

    void requireDone() throws LoginException {
        require(step == Step.DONE, "it skips CHAP");
    }

    /** Returns whether the stage may end with these answers. An initiator that only asks to move on has nothing more to show. */
    boolean mayEnd(TextParameters answers) throws LoginException {
        require(step == Step.DONE || KEYS.stream().anyMatch(answers::has), "it skips CHAP");
        return step == Step.DONE;
    }

    void answer(TextParameters offers, TextParameters answers) throws LoginException {
        try {
            if (offers.has("AuthMethod")) {
                String method = secrets.initiator() == null ? "None" : "CHAP";
                require(
                        choose(offers.get("AuthMethod"), List.of(method)).equals(method),
                        secrets.initiator() == null
                                ? "it insists on authentication, and the target has no secret"
                                : "it does not offer CHAP");
                answers.add("AuthMethod", method);
                step = step == Step.METHOD ? Step.ALGORITHM : step;
            } else if (step == Step.ALGORITHM && !offers.pairs().isEmpty()) {
                algorithm = choose(offers.get("CHAP_A"), Chap.ALGORITHMS);
                require(Chap.ALGORITHMS.contains(algorithm), "it offers no known CHAP algorithm");
                challenge = Chap.challenge(algorithm, answers.add("CHAP_A", algorithm));
                step = Step.PROOF;
            } else if (step == Step.PROOF && !offers.pairs().isEmpty()) {
                verify(offers, answers);
                step = Step.DONE;
            }
        } catch (ProtocolException e) {
            require(false, String.valueOf(e.getMessage()));
        }
    }

    private void verify(TextParameters offers, TextParameters answers) throws LoginException, ProtocolException {
        require(
                requireNonNull(secrets.initiator()).isProvedBy(algorithm, challenge, offers),
                "its CHAP name or secret is wrong");
        if (offers.has("CHAP_C") || offers.has("CHAP_I")) {
            require(secrets.target() != null, "it asks for the target's CHAP secret, and there is none");
            require(
                    !Arrays.equals(offers.getBinary("CHAP_C"), challenge.getBinary("CHAP_C")),
                    "it sends the target's own challenge back");
            requireNonNull(secrets.target()).answer(algorithm, offers, answers);
        }
    }

    private static void require(boolean condition, String otherwise) throws LoginException {
        LoginStatus.AUTHENTICATION_FAILED.when(!condition, otherwise);
    }

    private enum Step {
        METHOD,
        ALGORITHM,
        PROOF,
        DONE
    }
}
