package dev.verbena.iser.client;

import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.Digests;
import dev.verbena.iser.wire.LoginException;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TargetAddress;
import dev.verbena.iser.wire.TcpTransport;
import dev.verbena.iser.wire.TextParameters;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** The initiator's side of a login (RFC 7143, 6.3). */
final class InitiatorLogin {
    static final int MAX_ROUNDS = 32;

    private static final int FIRST_BURST = 65_536;

    /** Offered for every session but one for discovery. */
    static final TextParameters SESSION_OFFERS = new TextParameters()
            .add("MaxConnections", 1)
            .add("InitialR2T", "Yes")
            .add("ImmediateData", "Yes")
            .add("MaxBurstLength", LogicalUnits.MAX_TRANSFER)
            .add("FirstBurstLength", FIRST_BURST)
            .add("MaxOutstandingR2T", 1)
            .add("DataPDUInOrder", "Yes")
            .add("DataSequenceInOrder", "Yes");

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
        finishStage(LoginStatus.OPERATIONAL_STAGE, operationalOffers());
        boolean rdma = !config.tcp();
        if (rdma
                && config.target() != null
                && !settled.get("RDMAExtensions", "No").equals("Yes")) {
            throw new ProtocolException("it declines iSER; plain iSCSI may work");
        }
        int declared = settled.length(
                rdma ? "TargetRecvDataSegmentLength" : "MaxRecvDataSegmentLength", PduTransport.SHORT_DATA);
        connection.targetMaxRecvDataSegmentLength = rdma ? Math.min(declared, PduTransport.SHORT_DATA) : declared;
        int burst = Math.min(
                settled.length("FirstBurstLength", FIRST_BURST), settled.length("MaxBurstLength", FIRST_BURST));
        connection.maxImmediate = settled.get("ImmediateData", "Yes").equals("Yes")
                ? Math.min(connection.targetMaxRecvDataSegmentLength, Math.min(burst, FIRST_BURST))
                : 0;
        OptionalInt timeToWait = TextParameters.number(settled.get("DefaultTime2Wait", ""), 0, 3600);
        connection.timeToWait = Duration.ofSeconds(timeToWait.orElse(0));
        connection.transport.useDigests(new Digests(hasDigest("HeaderDigest"), hasDigest("DataDigest")));
    }

    private boolean hasDigest(String key) {
        return settled.get(key, "None").equals(Digests.CRC32C);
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
        first.add("AuthMethod", own == null ? "None" : theirs == null ? "CHAP,None" : "CHAP");
        String method = exchange(first, own == null).get("AuthMethod", "None");
        if (own != null && method.equals("CHAP")) {
            prove(own, theirs);
        } else if (theirs != null || !method.equals("None")) {
            throw config.rejection(own == null ? "it wants a CHAP secret" : "it will not prove its own CHAP secret");
        }
        finishStage(LoginStatus.SECURITY_STAGE, new TextParameters());
    }

    private void finishStage(int which, TextParameters offers) throws IOException {
        for (TextParameters next = offers; stage == which; next = new TextParameters()) {
            exchange(next, true);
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
        if (theirs != null && (!answer.has("CHAP_R") || !theirs.isProvedBy(algorithm, proof, answer))) {
            throw config.rejection("the target's own CHAP name or secret is wrong");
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
            offers.addAll(SESSION_OFFERS);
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
        sent.addAll(owed.addAll(offers));
        MemorySegment rest = MemorySegment.ofArray(owed.toBytes());
        for (; rest.byteSize() > PduTransport.SHORT_DATA; rest = rest.asSlice(PduTransport.SHORT_DATA)) {
            requireSuccess(
                    send(stage << 2 | Pdu.CONTINUES, rest.asSlice(0, PduTransport.SHORT_DATA)), new TextParameters());
        }
        Pdu response = send(stage << 2 | (movesOn ? Pdu.FINAL | next : 0), rest);
        while (TextParameters.collect(response, text)) {
            response = send(stage << 2, MemorySegment.NULL);
        }
        TextParameters answers = TextParameters.parse(text.toByteArray());
        requireSuccess(response, answers);
        settled.addAll(answers);
        // Each stage is a negotiation of its own, so nothing is owed once the target has left it.
        boolean hasMovedOn = movesOn && response.has(Pdu.FINAL);
        owed = hasMovedOn ? new TextParameters() : KeyResponder.answer(answers, sent);
        stage = hasMovedOn ? next : stage;
        return answers;
    }

    private void requireSuccess(Pdu response, TextParameters answers) throws IOException {
        int status = response.header.getChar(LoginStatus.AT);
        if (status != 0) {
            boolean redirects = status >> Byte.SIZE == LoginStatus.REDIRECTION && answers.has("TargetAddress");
            InetSocketAddress portal =
                    redirects ? TargetAddress.parse(answers.get("TargetAddress"), config.server()) : null;
            throw new LoginException(status, LoginStatus.describe(status), portal);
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
}
