package dev.verbena.iser.client;

import static dev.verbena.iser.client.KeyResponder.length;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.Digests;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TcpTransport;
import dev.verbena.iser.wire.TextParameters;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.Serial;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The initiator's side of a login (RFC 7143, 6.3). */
final class InitiatorLogin {
    static final int MAX_ROUNDS = 32;

    private static final int FIRST_BURST = 65_536;

    private final InitiatorConnection connection;
    private final InitiatorConfig config;
    private final long isid;
    private final TextParameters settled = new TextParameters();
    private final TextParameters sent = new TextParameters();

    /** The answers to the keys of the last response, which go with the next request. */
    private TextParameters owed = new TextParameters();

    private int stage = LoginStatus.SECURITY_STAGE;
    private int rounds;

    InitiatorLogin(InitiatorConnection connection, InitiatorConfig config, long isid) {
        this.connection = connection;
        this.config = config;
        this.isid = isid;
    }

    /** Returns an ISID of the random kind (11.12.5). */
    static long newIsid() {
        return 0x80L << 40 | new SecureRandom().nextLong() >>> 24;
    }

    void run() throws IOException {
        authenticate();
        for (TextParameters offers = operationalOffers();
                stage != LoginStatus.FULL_FEATURES;
                offers = new TextParameters()) {
            exchange(offers, true);
        }
        boolean rdma = !config.tcp();
        if (rdma && config.target() != null && !settled.find("RDMAExtensions").equals(Optional.of("Yes"))) {
            throw new ProtocolException("it declines iSER; plain iSCSI may work");
        }
        connection.targetMaxRecvDataSegmentLength = rdma
                ? Math.min(
                        PduTransport.SHORT_DATA,
                        length(settled, "TargetRecvDataSegmentLength", PduTransport.SHORT_DATA))
                : length(settled, "MaxRecvDataSegmentLength", PduTransport.SHORT_DATA);
        connection.maxImmediate = settled.find("ImmediateData").orElse("Yes").equals("Yes")
                ? Math.min(connection.targetMaxRecvDataSegmentLength, firstBurst())
                : 0;
        connection.timeToWait = Duration.ofSeconds(
                TextParameters.number(settled.find("DefaultTime2Wait").orElse(""), 0, 3600)
                        .orElse(0));
        connection.transport.useDigests(new Digests(hasDigest("HeaderDigest"), hasDigest("DataDigest")));
    }

    private int firstBurst() {
        return Math.min(
                FIRST_BURST,
                Math.min(
                        length(settled, "FirstBurstLength", FIRST_BURST),
                        length(settled, "MaxBurstLength", FIRST_BURST)));
    }

    private boolean hasDigest(String key) {
        return settled.find(key).equals(Optional.of(Digests.CRC32C));
    }

    /** TCP's checksum is weak, so digests are preferred unless the bytes never leave this host. iSER leaves them to RDMA. */
    private String digestOffer() {
        if (!config.tcp()) {
            return "None";
        }
        return config.server().getAddress().isLoopbackAddress() ? "None," + Digests.CRC32C : Digests.CRC32C + ",None";
    }

    private void authenticate() throws IOException {
        Chap own = config.secrets().initiator();
        Chap theirs = config.secrets().target();
        TextParameters first = new TextParameters()
                .add("InitiatorName", config.initiator())
                .add("SessionType", config.target() == null ? "Discovery" : "Normal");
        Optional.ofNullable(config.target()).ifPresent(name -> first.add("TargetName", name));
        String method = exchange(
                        first.add("AuthMethod", own == null ? "None" : theirs == null ? "CHAP,None" : "CHAP"),
                        own == null)
                .find("AuthMethod")
                .orElse("None");
        if (own != null && method.equals("CHAP")) {
            prove(own, theirs);
        } else if (theirs != null || !method.equals("None")) {
            throw rejection(own == null ? "it wants a CHAP secret" : "it will not prove its own CHAP secret");
        }
        while (stage == LoginStatus.SECURITY_STAGE) {
            exchange(new TextParameters(), true);
        }
    }

    private void prove(Chap own, @Nullable Chap theirs) throws IOException {
        TextParameters challenge =
                exchange(new TextParameters().add("CHAP_A", String.join(",", Chap.ALGORITHMS)), false);
        String algorithm = challenge.get("CHAP_A");
        if (!Chap.ALGORITHMS.contains(algorithm)) {
            throw new ProtocolException(
                    algorithm.equals("Reject")
                            ? "it takes none of the CHAP algorithms"
                            : "it picks a CHAP algorithm that was not offered");
        }
        TextParameters proof = new TextParameters();
        own.answer(algorithm, challenge, proof);
        TextParameters answer = exchange(theirs == null ? proof : Chap.challenge(algorithm, proof), true);
        if (theirs != null && (answer.find("CHAP_R").isEmpty() || !theirs.isProvedBy(algorithm, proof, answer))) {
            throw rejection("the target's own CHAP name or secret is wrong");
        }
    }

    private TextParameters operationalOffers() {
        TextParameters offers = new TextParameters()
                .add("HeaderDigest", digestOffer())
                .add("DataDigest", digestOffer())
                .add("ErrorRecoveryLevel", 0)
                .add("DefaultTime2Wait", 0)
                .add("DefaultTime2Retain", 0);
        if (config.target() != null) {
            offers.add("MaxConnections", 1)
                    .add("InitialR2T", "Yes")
                    .add("ImmediateData", "Yes")
                    .add("MaxBurstLength", LogicalUnits.MAX_TRANSFER)
                    .add("FirstBurstLength", FIRST_BURST);
            offers.add("MaxOutstandingR2T", 1).add("DataPDUInOrder", "Yes").add("DataSequenceInOrder", "Yes");
        }
        return config.tcp() || config.target() == null
                ? offers.add(
                        "MaxRecvDataSegmentLength", config.tcp() ? TcpTransport.LONG_DATA : PduTransport.SHORT_DATA)
                : offers.add("RDMAExtensions", "Yes")
                        .add("TargetRecvDataSegmentLength", PduTransport.SHORT_DATA)
                        .add("InitiatorRecvDataSegmentLength", PduTransport.SHORT_DATA);
    }

    private TextParameters exchange(TextParameters offers, boolean movesOn) throws IOException {
        int next = stage == LoginStatus.SECURITY_STAGE ? LoginStatus.OPERATIONAL_STAGE : LoginStatus.FULL_FEATURES;
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        offers.pairs().forEach(pair -> owed.add(pair.getKey(), pair.getValue()));
        owed.pairs().forEach(pair -> sent.add(pair.getKey(), pair.getValue()));
        MemorySegment rest = MemorySegment.ofArray(owed.toBytes());
        for (; rest.byteSize() > PduTransport.SHORT_DATA; rest = rest.asSlice(PduTransport.SHORT_DATA)) {
            requireSuccess(
                    send(stage << 2 | Pdu.CONTINUES, rest.asSlice(0, PduTransport.SHORT_DATA)), new TextParameters());
        }
        Pdu response = send(stage << 2 | (movesOn ? Pdu.FINAL | next : 0), rest);
        for (TextParameters.collect(response, text);
                response.has(Pdu.CONTINUES);
                TextParameters.collect(response, text)) {
            response = send(stage << 2, MemorySegment.NULL);
        }
        TextParameters answers = TextParameters.parse(text.toByteArray());
        requireSuccess(response, answers);
        answers.pairs().forEach(pair -> settled.add(pair.getKey(), pair.getValue()));
        // Each stage is a negotiation of its own, so nothing is owed once the target has left it.
        boolean hasMovedOn = movesOn && response.has(Pdu.FINAL);
        owed = hasMovedOn ? new TextParameters() : KeyResponder.answer(answers, sent);
        stage = hasMovedOn ? next : stage;
        return answers;
    }

    private void requireSuccess(Pdu response, TextParameters answers) throws IOException {
        int status = response.header.getChar(LoginStatus.AT);
        Optional<String> elsewhere = answers.find("TargetAddress");
        if (status >> Byte.SIZE == LoginStatus.REDIRECTION && elsewhere.isPresent()) {
            throw new LoginRedirectException(
                    LoginRedirectException.portalOf(elsewhere.get(), config.server()),
                    status == LoginStatus.MOVED_FOR_GOOD.code);
        }
        if (status != 0) {
            throw new LoginFailedException(status);
        }
    }

    private Pdu send(int flags, MemorySegment text) throws IOException {
        if (++rounds > MAX_ROUNDS) {
            throw new ProtocolException("the login does not end");
        }
        return connection.exchange(
                Pdu.of(Pdu.LOGIN | Pdu.IMMEDIATE, flags, InitiatorConnection.OWN_TAG)
                        .setLun(isid << 16)
                        .carrying(text),
                Pdu.LOGIN_RESPONSE);
    }

    private RdmaException rejection(String why) {
        return new RdmaException(Reason.REJECTED, "cannot log in to " + config + ": " + why);
    }

    /** A login response whose status is neither success nor a redirect (RFC 7143, 11.13.5). */
    static final class LoginFailedException extends IOException {
        @Serial
        private static final long serialVersionUID = 1;

        private static final int TARGET_ERROR = 3;

        private final int status;

        LoginFailedException(int status) {
            super(LoginStatus.describe(status));
            this.status = status;
        }

        /** Returns whether the same login may succeed later. */
        boolean isTemporary() {
            return status >> Byte.SIZE == TARGET_ERROR;
        }

        boolean isNotFound() {
            return status == LoginStatus.NOT_FOUND.code;
        }
    }
}
