package dev.verbena.iser.server;

import static dev.verbena.iser.wire.LoginStatus.INITIATOR_ERROR;
import static java.util.Objects.requireNonNull;

import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.wire.IscsiNames;
import dev.verbena.iser.wire.LoginException;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TextParameters;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The target's side of a login (RFC 7143, 6.3). It does no I/O. */
final class TargetLogin {
    private static final Set<String> DECLARED = Set.of("InitiatorName", "InitiatorAlias", "TargetName", "SessionType");

    final NegotiatedParameters parameters;
    final SequenceNumbers numbers = new SequenceNumbers();
    char cid;

    boolean isDiscovery;
    boolean isRefused;
    /** What the session may do with each LUN. */
    List<Permission> permissions = List.of();

    private final Target target;
    private final ConnectionOrigin origin;
    private final Predicate<InitiatorPort> reinstate;
    private final Authentication authentication;
    private final Authorization authorization;
    private final ByteArrayOutputStream collected = new ByteArrayOutputStream();
    private final Set<String> negotiated = new HashSet<>();
    private @Nullable InitiatorPort initiator;
    private int stage = -1;

    TargetLogin(Target target, ConnectionOrigin origin, Predicate<InitiatorPort> reinstate) {
        this.target = target;
        this.origin = origin;
        this.reinstate = reinstate;
        parameters = new NegotiatedParameters(origin.rdma());
        authentication = new Authentication(target.secrets);
        authorization = new Authorization(target, origin);
    }

    boolean isDone() {
        return stage == LoginStatus.FULL_FEATURES;
    }

    /** For a login that is done. */
    InitiatorPort initiator() {
        return requireNonNull(initiator);
    }

    Pdu answer(Pdu request) {
        Pdu response = Pdu.of(Pdu.LOGIN_RESPONSE, 0, request.tag()).setLun(request.lun());
        try {
            return numbers.stamp(answer(request, response), true);
        } catch (ProtocolException e) {
            return refuse(response, INITIATOR_ERROR.code, e);
        } catch (LoginException e) {
            return refuse(response, e.status, e);
        }
    }

    /** Turns a response into a refusal, and logs why. */
    Pdu refuse(Pdu response, int status, Exception why) {
        isRefused = true;
        target.counters.increment("logins_refused");
        Log.event(
                PeerEvent.REFUSE,
                origin.peer(),
                "refused " + (initiator == null ? "" : initiator.name + " at ") + origin + ": " + why.getMessage());
        response.header.putChar(LoginStatus.AT, (char) status);
        return response.setByte(1, 0).carrying(MemorySegment.NULL);
    }

    private Pdu answer(Pdu request, Pdu response) throws LoginException, ProtocolException {
        int current = request.flags() >> 2 & 3;
        int next = request.flags() & 3;
        check(request, current, next);
        if (stage < 0) {
            cid = request.header.getChar(Pdu.CONNECTION_ID_AT);
            numbers.begin(request.get(Pdu.Field.COMMAND_NUMBER), request.get(Pdu.Field.EXPECTED_STATUS));
        }
        stage = current;
        response.setByte(1, stage << 2);
        if (TextParameters.collect(request, collected)) {
            return response;
        }
        TextParameters answers = negotiate(TextParameters.parse(collected.toByteArray()), request.lun() >>> 16);
        collected.reset();
        byte[] text = answers.toBytes();
        INITIATOR_ERROR.when(text.length > PduTransport.SHORT_DATA, "it offers too many keys at once");
        if (request.has(Pdu.FINAL) && authentication.mayEnd(answers)) {
            if (next == LoginStatus.FULL_FEATURES) {
                finish();
                response.setLun(request.lun() | target.newTsih());
            }
            response.setByte(1, Pdu.FINAL | stage << 2 | next);
            stage = next;
        }
        return response.carrying(text);
    }

    private void check(Pdu request, int current, int next) throws LoginException {
        LoginStatus.INVALID_DURING_LOGIN.when(request.opcode() != Pdu.LOGIN, "it sends something other than a login");
        LoginStatus.UNSUPPORTED_VERSION.when(request.byteAt(3) > 0, "it needs a later version of iSCSI");
        LoginStatus.NO_SUCH_SESSION.when((request.lun() & 0xFFFF) != 0, "it wants to add a connection to a session");
        boolean ordered = current <= LoginStatus.OPERATIONAL_STAGE && (stage < 0 || current == stage);
        boolean leadsOn = !request.has(Pdu.FINAL) || (next > current && next != 2 && !request.has(Pdu.CONTINUES));
        INITIATOR_ERROR.when(!ordered || !leadsOn, "its stages are out of order");
    }

    private TextParameters negotiate(TextParameters offers, long sessionId) throws LoginException {
        TextParameters answers = new TextParameters();
        if (initiator == null) {
            identify(offers, sessionId, answers);
        }
        TextParameters operational = new TextParameters();
        for (Map.Entry<String, String> offer : offers.pairs()) {
            String key = offer.getKey();
            // Linux declares its names again in each stage.
            if (!DECLARED.contains(key)) {
                INITIATOR_ERROR.when(
                        !negotiated.add(key) || negotiated.size() > 256,
                        "it offers " + key + " twice, or too many keys");
                if (!Authentication.KEYS.contains(key)) {
                    operational.add(key, offer.getValue());
                }
            }
        }
        if (stage == LoginStatus.SECURITY_STAGE) {
            authentication.answer(offers, answers);
        } else {
            authentication.requireDone();
        }
        parameters.answer(operational, stage == LoginStatus.OPERATIONAL_STAGE, answers);
        return answers;
    }

    private void identify(TextParameters offers, long sessionId, TextParameters answers) throws LoginException {
        String name = offers.get("InitiatorName", "");
        LoginStatus.MISSING_PARAMETER.when(!IscsiNames.isUsable(name), "it gives no InitiatorName of up to 223 bytes");
        initiator = new InitiatorPort(name.toLowerCase(Locale.ROOT), sessionId, authorization.limitedTo());
        String type = offers.get("SessionType", "Normal");
        isDiscovery = type.equals("Discovery");
        LoginStatus.UNSUPPORTED_SESSION_TYPE.when(
                !isDiscovery && !type.equals("Normal"), "it asks for an unknown type of session");
        Optional<String> wanted = offers.find("TargetName");
        LoginStatus.MISSING_PARAMETER.when(wanted.isEmpty() && !isDiscovery, "it names no target");
        if (wanted.isPresent()) {
            LoginStatus.NOT_FOUND.when(
                    !wanted.get().equalsIgnoreCase(target.name), "it asks for another target than " + target.name);
            answers.add("TargetPortalGroupTag", Target.PORTAL_GROUP_TAG);
        }
    }

    private void finish() throws LoginException {
        INITIATOR_ERROR.when(
                origin.rdma() && !isDiscovery && !parameters.rdmaExtensions,
                "it comes over RDMA without RDMAExtensions=Yes");
        permissions = authorization.decide();
        LoginStatus.UNAVAILABLE.when(
                !isDiscovery && !reinstate.test(initiator()), "its last session is still using a disk");
    }

    /** Counts and logs a login whose session has begun. */
    void onSessionBegun() {
        target.counters.increment("logins");
        String who = requireNonNull(initiator).name + " at " + origin;
        if (isDiscovery) {
            Log.event(PeerEvent.DISCOVERY, origin.peer(), "began discovery for " + who);
        } else {
            Log.event(PeerEvent.LOGIN, origin.peer(), "logged in " + who);
        }
    }

    /**
     * What tells one session from another.
     *
     * @param limitedTo the local user whose rights limit it. Names are free to choose, so one user's must not end another's session
     */
    record InitiatorPort(String name, long isid, OptionalInt limitedTo) {
        /** Returns whether this one's task management acts on another's session. */
        boolean reaches(InitiatorPort other) {
            return limitedTo.isEmpty() || limitedTo.equals(other.limitedTo);
        }
    }
}
