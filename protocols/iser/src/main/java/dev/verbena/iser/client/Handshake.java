package dev.verbena.iser.client;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.Digests;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.StreamLink;
import dev.verbena.iser.wire.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The initiator's side of a login (RFC 7143, 6.3). */
final class Handshake {
    static final int MAX_ROUNDS = 32;

    private static final int FIRST_BURST = 65_536;

    private final Line line;
    private final Plan plan;
    private final long sessionId;
    private final Text settled = new Text();
    private final Text sent = new Text();

    /** The answers to the keys of the last response, which go with the next request. */
    private Text owed = new Text();

    private int stage = LoginStatus.SECURITY_STAGE;
    private int rounds;

    Handshake(Line line, Plan plan, long sessionId) {
        this.line = line;
        this.plan = plan;
        this.sessionId = sessionId;
    }

    /** Returns an ISID of the random kind (11.12.5). */
    static long newSessionId() {
        return 0x80L << 40 | new SecureRandom().nextLong() >>> 24;
    }

    void run() throws IOException {
        authenticate();
        for (Text offers = operationalOffers(); stage != LoginStatus.FULL_FEATURES; offers = new Text()) {
            exchange(offers, true);
        }
        boolean rdma = !plan.tcp();
        if (rdma && plan.target() != null && !settled.find("RDMAExtensions").equals(Optional.of("Yes"))) {
            throw new ProtocolException("it declines iSER; plain iSCSI may work");
        }
        line.targetReceives = rdma
                ? Math.min(Link.SHORT_DATA, length("TargetRecvDataSegmentLength", Link.SHORT_DATA))
                : length("MaxRecvDataSegmentLength", Link.SHORT_DATA);
        line.maxImmediate = settled.find("ImmediateData").orElse("Yes").equals("Yes")
                ? Math.min(line.targetReceives, firstBurst())
                : 0;
        line.timeToWait =
                Duration.ofSeconds(Text.number(settled.find("DefaultTime2Wait").orElse(""), 0, 3600)
                        .orElse(0));
        line.link.useDigests(new Digests(hasDigest("HeaderDigest"), hasDigest("DataDigest")));
    }

    private int firstBurst() {
        return Math.min(
                FIRST_BURST, Math.min(length("FirstBurstLength", FIRST_BURST), length("MaxBurstLength", FIRST_BURST)));
    }

    private boolean hasDigest(String key) {
        return settled.find(key).equals(Optional.of(Digests.CRC32C));
    }

    /** TCP's checksum is weak, so digests are preferred unless the bytes never leave this host. iSER leaves them to RDMA. */
    private String digestOffer() {
        if (!plan.tcp()) {
            return "None";
        }
        return plan.server().getAddress().isLoopbackAddress() ? "None," + Digests.CRC32C : Digests.CRC32C + ",None";
    }

    private int length(String key, int usual) {
        return Keys.length(settled, key, usual);
    }

    private void authenticate() throws IOException {
        Chap own = plan.secrets().initiator();
        Chap theirs = plan.secrets().target();
        Text first = new Text()
                .add("InitiatorName", plan.initiator())
                .add("SessionType", plan.target() == null ? "Discovery" : "Normal");
        Optional.ofNullable(plan.target()).ifPresent(name -> first.add("TargetName", name));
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
            exchange(new Text(), true);
        }
    }

    private void prove(Chap own, @Nullable Chap theirs) throws IOException {
        Text challenge = exchange(new Text().add("CHAP_A", String.join(",", Chap.ALGORITHMS)), false);
        String algorithm = challenge.get("CHAP_A");
        if (!Chap.ALGORITHMS.contains(algorithm)) {
            throw new ProtocolException(
                    algorithm.equals("Reject")
                            ? "it takes none of the CHAP algorithms"
                            : "it picks a CHAP algorithm that was not offered");
        }
        Text proof = new Text();
        own.answer(algorithm, challenge, proof);
        Text answer = exchange(theirs == null ? proof : Chap.challenge(algorithm, proof), true);
        if (theirs != null && (answer.find("CHAP_R").isEmpty() || !theirs.isProvedBy(algorithm, proof, answer))) {
            throw rejection("the target's own CHAP name or secret is wrong");
        }
    }

    private Text operationalOffers() {
        Text offers = new Text()
                .add("HeaderDigest", digestOffer())
                .add("DataDigest", digestOffer())
                .add("ErrorRecoveryLevel", 0)
                .add("DefaultTime2Wait", 0)
                .add("DefaultTime2Retain", 0);
        if (plan.target() != null) {
            offers.add("MaxConnections", 1)
                    .add("InitialR2T", "Yes")
                    .add("ImmediateData", "Yes")
                    .add("MaxBurstLength", Units.MAX_TRANSFER)
                    .add("FirstBurstLength", FIRST_BURST);
            offers.add("MaxOutstandingR2T", 1).add("DataPDUInOrder", "Yes").add("DataSequenceInOrder", "Yes");
        }
        return plan.tcp() || plan.target() == null
                ? offers.add("MaxRecvDataSegmentLength", plan.tcp() ? StreamLink.LONG_DATA : Link.SHORT_DATA)
                : offers.add("RDMAExtensions", "Yes")
                        .add("TargetRecvDataSegmentLength", Link.SHORT_DATA)
                        .add("InitiatorRecvDataSegmentLength", Link.SHORT_DATA);
    }

    private Text exchange(Text offers, boolean movesOn) throws IOException {
        int next = stage == LoginStatus.SECURITY_STAGE ? LoginStatus.OPERATIONAL_STAGE : LoginStatus.FULL_FEATURES;
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        offers.pairs().forEach(pair -> owed.add(pair.getKey(), pair.getValue()));
        owed.pairs().forEach(pair -> sent.add(pair.getKey(), pair.getValue()));
        MemorySegment rest = MemorySegment.ofArray(owed.toBytes());
        for (; rest.byteSize() > Link.SHORT_DATA; rest = rest.asSlice(Link.SHORT_DATA)) {
            requireSuccess(send(stage << 2 | Pdu.CONTINUES, rest.asSlice(0, Link.SHORT_DATA)), new Text());
        }
        Pdu response = send(stage << 2 | (movesOn ? Pdu.FINAL | next : 0), rest);
        for (Text.collect(response, text); response.has(Pdu.CONTINUES); Text.collect(response, text)) {
            response = send(stage << 2, MemorySegment.NULL);
        }
        Text answers = Text.parse(text.toByteArray());
        requireSuccess(response, answers);
        answers.pairs().forEach(pair -> settled.add(pair.getKey(), pair.getValue()));
        // Each stage is a negotiation of its own, so nothing is owed once the target has left it.
        boolean hasMovedOn = movesOn && response.has(Pdu.FINAL);
        owed = hasMovedOn ? new Text() : Keys.answer(answers, sent);
        stage = hasMovedOn ? next : stage;
        return answers;
    }

    private void requireSuccess(Pdu response, Text answers) throws IOException {
        int status = response.header.getChar(LoginStatus.AT);
        Optional<String> elsewhere = answers.find("TargetAddress");
        if (status >> Byte.SIZE == LoginStatus.REDIRECTION && elsewhere.isPresent()) {
            throw Redirect.to(elsewhere.get(), plan.server(), status == LoginStatus.MOVED_FOR_GOOD.code);
        }
        if (status != 0) {
            throw new Refusal(status);
        }
    }

    private Pdu send(int flags, MemorySegment text) throws IOException {
        if (++rounds > MAX_ROUNDS) {
            throw new ProtocolException("the login does not end");
        }
        return line.exchange(
                Pdu.of(Pdu.LOGIN | Pdu.IMMEDIATE, flags, Line.OWN_TAG)
                        .setLun(sessionId << 16)
                        .carrying(text),
                Pdu.LOGIN_RESPONSE);
    }

    private RdmaException rejection(String why) {
        return new RdmaException(Reason.REJECTED, "cannot log in to " + plan + ": " + why);
    }
}
