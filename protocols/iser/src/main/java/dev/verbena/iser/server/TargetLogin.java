package dev.verbena.iser.server;

import static dev.verbena.iser.server.LoginRefusedException.refuseIf;
import static java.util.Objects.requireNonNull;

import dev.verbena.common.Log;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.wire.IscsiNames;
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
            return refuse(response, LoginStatus.INITIATOR_ERROR, e);
        } catch (LoginRefusedException e) {
            return refuse(response, e.status, e);
        }
    }

    /** Turns a response into a refusal, and logs why. */
    Pdu refuse(Pdu response, LoginStatus status, Exception why) {
        isRefused = true;
        target.counters.increment("logins_refused");
        Log.info("refused " + (initiator == null ? "" : initiator.name + " at ") + origin + ": " + why.getMessage());
        response.header.putChar(LoginStatus.AT, (char) status.code);
        return response.setByte(1, 0).carrying(MemorySegment.NULL);
    }

    private Pdu answer(Pdu request, Pdu response) throws LoginRefusedException, ProtocolException {
        int current = request.flags() >> 2 & 3;
        int next = request.flags() & 3;
        check(request, current, next);
        if (stage < 0) {
            cid = request.header.getChar(Pdu.CONNECTION_ID_AT);
            numbers.begin(request.get(Pdu.Field.COMMAND_NUMBER), request.get(Pdu.Field.EXPECTED_STATUS));
        }
        stage = current;
        response.setByte(1, stage << 2);
        TextParameters.collect(request, collected);
        if (request.has(Pdu.CONTINUES)) {
            return response;
        }
        TextParameters answers = negotiate(TextParameters.parse(collected.toByteArray()), request.lun() >>> 16);
        collected.reset();
        byte[] text = answers.toBytes();
        refuseIf(text.length > PduTransport.SHORT_DATA, LoginStatus.INITIATOR_ERROR, "it offers too many keys at once");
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

    private void check(Pdu request, int current, int next) throws LoginRefusedException {
        refuseIf(
                request.opcode() != Pdu.LOGIN,
                LoginStatus.INVALID_DURING_LOGIN,
                "it sends something other than a login");
        refuseIf(request.byteAt(3) > 0, LoginStatus.UNSUPPORTED_VERSION, "it needs a later version of iSCSI");
        refuseIf(
                (request.lun() & 0xFFFF) != 0,
                LoginStatus.NO_SUCH_SESSION,
                "it wants to add a connection to a session");
        boolean ordered = current <= LoginStatus.OPERATIONAL_STAGE && (stage < 0 || current == stage);
        boolean leadsOn = !request.has(Pdu.FINAL) || (next > current && next != 2 && !request.has(Pdu.CONTINUES));
        refuseIf(!ordered || !leadsOn, LoginStatus.INITIATOR_ERROR, "its stages are out of order");
    }

    private TextParameters negotiate(TextParameters offers, long sessionId)
            throws LoginRefusedException, ProtocolException {
        TextParameters answers = new TextParameters();
        if (initiator == null) {
            identify(offers, sessionId, answers);
        }
        TextParameters operational = new TextParameters();
        for (Map.Entry<String, String> offer : offers.pairs()) {
            String key = offer.getKey();
            // Linux declares its names again in each stage.
            if (!DECLARED.contains(key)) {
                refuseIf(
                        !negotiated.add(key) || negotiated.size() > 256,
                        LoginStatus.INITIATOR_ERROR,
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

    private void identify(TextParameters offers, long sessionId, TextParameters answers) throws LoginRefusedException {
        String name = offers.find("InitiatorName").orElse("");
        refuseIf(
                !IscsiNames.isUsable(name),
                LoginStatus.MISSING_PARAMETER,
                "it gives no InitiatorName of up to 223 bytes");
        initiator = new InitiatorPort(name.toLowerCase(Locale.ROOT), sessionId, authorization.limitedTo());
        String type = offers.find("SessionType").orElse("Normal");
        isDiscovery = type.equals("Discovery");
        refuseIf(
                !isDiscovery && !type.equals("Normal"),
                LoginStatus.UNSUPPORTED_SESSION_TYPE,
                "it asks for an unknown type of session");
        Optional<String> wanted = offers.find("TargetName");
        refuseIf(wanted.isEmpty() && !isDiscovery, LoginStatus.MISSING_PARAMETER, "it names no target");
        if (wanted.isPresent()) {
            refuseIf(
                    !wanted.get().equalsIgnoreCase(target.name),
                    LoginStatus.NOT_FOUND,
                    "it asks for another target than " + target.name);
            answers.add("TargetPortalGroupTag", Target.PORTAL_GROUP_TAG);
        }
    }

    private void finish() throws LoginRefusedException {
        refuseIf(
                origin.rdma() && !isDiscovery && !parameters.rdmaExtensions,
                LoginStatus.INITIATOR_ERROR,
                "it comes over RDMA without RDMAExtensions=Yes");
        permissions = authorization.decide();

        refuseIf(
                !isDiscovery && !reinstate.test(initiator()),
                LoginStatus.UNAVAILABLE,
                "its last session is still using a disk");
    }

    /** Counts and logs a login whose session has begun. */
    void onSessionBegun() {
        target.counters.increment("logins");
        if (!isDiscovery) {
            Log.info("logged in " + requireNonNull(initiator).name + " at " + origin);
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
