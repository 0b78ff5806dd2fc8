package dev.verbena.run;

import static dev.verbena.QueuePairState.ERROR;
import static dev.verbena.QueuePairState.INIT;
import static dev.verbena.QueuePairState.READY_TO_RECEIVE;
import static dev.verbena.QueuePairState.READY_TO_SEND;
import static dev.verbena.QueuePairState.RESET;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MIG_MIGRATED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_INIT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RESET;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RTR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_RTS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPS_SQD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_ACCESS_FLAGS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_ALT_PATH;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_AV;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_CUR_STATE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_DEST_QPN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_MAX_DEST_RD_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_MAX_QP_RD_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_MIN_RNR_TIMER;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PATH_MIG_STATE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PATH_MTU;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PKEY_INDEX;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_PORT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_QKEY;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RATE_LIMIT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RETRY_CNT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RNR_RETRY;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_RQ_PSN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_SQ_PSN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_STATE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QP_TIMEOUT;

import dev.verbena.QueuePairState;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpAttr;
import java.util.List;
import java.util.StringJoiner;

/** Which attributes {@code ibv_modify_qp} needs and allows for each step, as its man page and the InfiniBand specification (11.2.4.2) have them. */
final class QpTransitions {
    /** By their bits in a mask. */
    private static final List<String> NAMES = List.of(
            ("STATE CUR_STATE EN_SQD_ASYNC_NOTIFY ACCESS_FLAGS PKEY_INDEX PORT QKEY AV PATH_MTU TIMEOUT RETRY_CNT"
                            + " RNR_RETRY RQ_PSN MAX_QP_RD_ATOMIC ALT_PATH MIN_RNR_TIMER SQ_PSN MAX_DEST_RD_ATOMIC"
                            + " PATH_MIG_STATE CAP DEST_QPN")
                    .split(" ", -1));

    private QpTransitions() {}

    static int codeOf(QueuePairState state) {
        return switch (state) {
            case RESET -> IBV_QPS_RESET;
            case INIT -> IBV_QPS_INIT;
            case READY_TO_RECEIVE -> IBV_QPS_RTR;
            case READY_TO_SEND -> IBV_QPS_RTS;
            case ERROR -> IBV_QPS_ERR;
        };
    }

    private static QueuePairState stateOf(int code) throws Refusal {
        for (QueuePairState state : QueuePairState.values()) {
            if (codeOf(state) == code) {
                return state;
            }
        }
        throw code == IBV_QPS_SQD ? Refusal.unsupported("IBV_QPS_SQD") : Refusal.invalid("qp_state is " + code);
    }

    /** Returns the state that a call leads to. It throws unless the step is legal and has the right attributes. */
    static QueuePairState check(int type, QueuePairState from, long attr, int mask) throws Refusal {
        QueuePairState to = (mask & IBV_QP_STATE) != 0 ? stateOf(QpAttr.QP_STATE.get(attr)) : from;
        if ((mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT)) != 0
                || ((mask & IBV_QP_PATH_MIG_STATE) != 0 && QpAttr.PATH_MIG_STATE.get(attr) != IBV_MIG_MIGRATED)) {
            throw Refusal.unsupported("an alternate path or a rate limit");
        }
        if ((mask & IBV_QP_CUR_STATE) != 0 && QpAttr.CUR_QP_STATE.get(attr) != codeOf(from)) {
            throw Refusal.invalid("cur_qp_state is wrong, since the queue pair is in state " + from);
        }
        Step step = find(type, from, to);
        int missing = step.required & ~mask;
        int surplus = mask & ~(step.required | step.optional | IBV_QP_STATE);
        if ((missing | surplus) != 0) {
            throw Refusal.invalid("attr_mask is wrong for going from " + from + " to " + to
                    + describe("; missing: ", missing) + describe("; surplus: ", surplus));
        }
        return to;
    }

    private static Step find(int type, QueuePairState from, QueuePairState to) throws Refusal {
        boolean isDatagram = type == IBV_QPT_UD;
        int reliable = type == IBV_QPT_RC ? ~0 : 0;
        int own = isDatagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
        int toInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT | own;
        int inRts =
                IBV_QP_CUR_STATE | own | (isDatagram ? 0 : IBV_QP_PATH_MIG_STATE) | (reliable & IBV_QP_MIN_RNR_TIMER);
        if (to == RESET || (to == ERROR && from != RESET)) {
            return new Step(0, 0);
        } else if (from == RESET && to == INIT) {
            return new Step(toInit, 0);
        } else if (from == INIT && to == INIT) {
            return new Step(0, toInit);
        } else if (from == INIT && to == READY_TO_RECEIVE) {
            int peer = isDatagram ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
            return new Step(
                    peer | (reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)), IBV_QP_PKEY_INDEX | own);
        } else if (from == READY_TO_RECEIVE && to == READY_TO_SEND) {
            int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
            return new Step(IBV_QP_SQ_PSN | (reliable & retries), inRts);
        } else if (from == READY_TO_SEND && to == READY_TO_SEND) {
            return new Step(0, inRts);
        }
        throw Refusal.invalid("a queue pair cannot go from " + from + " to " + to);
    }

    private static String describe(String heading, int mask) {
        StringJoiner names = new StringJoiner(", ", heading, "").setEmptyValue("");
        for (int bit = 0; bit < Integer.SIZE; bit++) {
            if ((mask & (1 << bit)) != 0) {
                names.add(bit < NAMES.size() ? "IBV_QP_" + NAMES.get(bit) : "bit " + bit);
            }
        }
        return names.toString();
    }

    private record Step(int required, int optional) {}
}
