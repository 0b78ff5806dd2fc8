// Posting and polling. A queue pair's requests are posted by one thread at a time.
#include "shim.h"

enum { BATCH = 16 };

// rxe reports an invalidation by the kernel's flag, which the library has for something else.
static const unsigned KERNEL_WITH_INVALIDATE = 1 << 2;

// A request as the device beneath gets it, with room for a segment that the caller did not give.
struct request {
    struct ibv_send_wr wr;
    struct ibv_sge segment;
};

static void set_segment(struct request *request, struct ibv_sge segment) {
    request->segment = segment;
    request->wr.sg_list = &request->segment;
    request->wr.num_sge = 1;
}

static void adapt_iwarp_read(struct queue_pair *pair, struct request *request) {
    struct ibv_send_wr *wr = &request->wr;
    bool has_segment = wr->num_sge > 0 || (!profile->empty_read_has_no_segment && wr->sg_list);
    struct ibv_sge sink = has_segment ? wr->sg_list[0] : (struct ibv_sge){0};
    // The response is a tagged message, so its sink needs the right to be written (RFC 5040, 5.2), unless it is empty
    // (RFC 5041, 5.2).
    bool allowed = sink.length > 0 ? allows_remote_write(pair->qp->pd, sink.lkey)
                                   : !(has_segment && profile->empty_read_has_no_segment);
    struct queue_pair *peer = pair->connection.peer;
    if (sink.length == 0 && peer) {
        // While it is transmitting, siw answers an empty Read from its last request's buffer.
        sink = (struct ibv_sge){.addr = (uintptr_t)&pair->spare_byte, .length = 1, .lkey = pair->spare->lkey};
        wr->wr.rdma.remote_addr = (uintptr_t)&peer->spare_byte;
        wr->wr.rdma.rkey = peer->spare->rkey;
    }
    if (!allowed) {
        // With a wrong key siw fails as an adapter does: when the response comes, and with a Terminate.
        sink.lkey ^= 0xff;
    }
    set_segment(request, sink);
    // siw refuses a fence here, and serves Reads in order anyway.
    wr->send_flags &= ~IBV_SEND_FENCE;
}

// siw carries out an invalidation, but does not tell the receiver's process. So the sender's shim does.
static void note_iwarp_send(struct connection *connection, struct ibv_send_wr *wr) {
    connection->messages_sent++;
    if (wr->opcode != IBV_WR_SEND_WITH_INV) {
        return;
    }
    // siw's library looks for the key there.
    wr->wr.rdma.rkey = wr->invalidate_rkey;
    if (connection->peer) {
        struct invalidation *note = allocate(1, sizeof *note);
        note->message = connection->messages_sent;
        note->key = wr->invalidate_rkey;
        STAILQ_INSERT_TAIL(&connection->peer->connection.invalidations, note, link);
    }
}

static void adapt_iwarp(struct queue_pair *pair, struct request *request) {
    struct ibv_send_wr *wr = &request->wr;
    if (wr->opcode == IBV_WR_RDMA_READ) {
        adapt_iwarp_read(pair, request);
        return;
    }
    if (wr->num_sge == 0) {
        // siw reads a segment even if there is none.
        set_segment(request, (struct ibv_sge){0});
    }
    if (wr->opcode != IBV_WR_RDMA_WRITE) {
        note_iwarp_send(&pair->connection, wr);
    } else if (profile->ignores_fence_on_write) {
        wr->send_flags &= ~IBV_SEND_FENCE;
    }
}

static int check(const struct queue_pair *pair, const struct ibv_send_wr *wr) {
    if ((pair->ended && profile->refuses_posts_after_error) ||
        (!pair->ready_to_send && profile->refuses_sends_before_rts) || (unsigned)wr->opcode > IBV_WR_SEND_WITH_INV ||
        !(profile->opcodes & 1u << wr->opcode) || (uint32_t)wr->num_sge > pair->capacity.max_send_sge ||
        (wr->opcode == IBV_WR_RDMA_READ && wr->num_sge > (is_iwarp() ? 1 : profile->max_sge_rd))) {
        return EINVAL;
    }
    uint64_t length = 0;
    for (int i = 0; i < wr->num_sge; i++) {
        length += wr->sg_list[i].length;
    }
    bool too_long = (wr->send_flags & IBV_SEND_INLINE) && length > pair->capacity.max_inline_data;
    return too_long || pair->posted - pair->freed == pair->capacity.max_send_wr ? ENOMEM : 0;
}

static int admit(struct queue_pair *pair, struct request *request) {
    struct ibv_send_wr *wr = &request->wr;
    int error = check(pair, wr);
    if (!error && wr->opcode == IBV_WR_BIND_MW) {
        error = narrow_bind(wr->bind_mw.mw, &wr->bind_mw.bind_info);
    }
    if (error) {
        return error;
    }
    if (is_iwarp()) {
        adapt_iwarp(pair, request);
    }
    pair->posted++;
    if (pair->signals_all || (wr->send_flags & IBV_SEND_SIGNALED)) {
        pair->signalled[pair->signalled_tail++ % pair->capacity.max_send_wr] = pair->posted;
    }
    return 0;
}

static bool is_joined(const struct ibv_send_wr *list) {
    const struct ibv_send_wr *send = list ? list->next : NULL;
    return profile->joins_write_and_send && send && !send->next && list->opcode == IBV_WR_RDMA_WRITE &&
           send->opcode == IBV_WR_SEND && send->num_sge == 1 && send->sg_list[0].length == 16;
}

int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    unsigned lost_flags = is_joined(wr) ? IBV_SEND_FENCE | IBV_SEND_SOLICITED : 0;
    int error = 0;
    while (wr && !error) {
        struct request batch[BATCH];
        struct ibv_send_wr *first = wr;
        int count = 0;
        lock();
        struct queue_pair *pair = queue_pair_of(qp);
        for (; wr && count < BATCH; wr = wr->next, count++) {
            batch[count].wr = *wr;
            batch[count].wr.send_flags &= ~lost_flags;
            batch[count].wr.next = &batch[count + 1].wr;
            if ((error = admit(pair, &batch[count]))) {
                *bad = wr;
                break;
            }
        }
        unlock();
        if (count == 0) {
            break;
        }
        batch[count - 1].wr.next = NULL;
        struct ibv_send_wr *refused = NULL;
        int error_beneath = real.ops.post_send(qp, &batch[0].wr, &refused);
        if (error_beneath) {
            *bad = first;
            for (int i = 0; refused && refused != &batch[i].wr; i++) {
                *bad = (*bad)->next;
            }
            return abs(error_beneath);
        }
    }
    return error;
}

int post_receive(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    lock();
    bool refused = queue_pair_of(qp)->ended && profile->refuses_posts_after_error;
    unlock();
    if (refused) {
        *bad = wr;
        return EINVAL;
    }
    return real.ops.post_recv(qp, wr, bad);
}

int bind_window(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind) {
    if (!profile->allocates_windows) {
        return EOPNOTSUPP;
    }
    struct ibv_send_wr *bad;
    struct ibv_send_wr wr = {
        .wr_id = bind->wr_id,
        .opcode = IBV_WR_BIND_MW,
        .send_flags = bind->send_flags,
        .bind_mw = {.mw = mw, .rkey = ibv_inc_rkey(mw->rkey), .bind_info = bind->bind_info},
    };
    int error = post_send(qp, &wr, &bad);
    if (!error) {
        mw->rkey = wr.bind_mw.rkey;
    }
    return error;
}

static void report_invalidation(struct connection *connection, struct ibv_wc *wc) {
    struct invalidation *note = STAILQ_FIRST(&connection->invalidations);
    connection->messages_received++;
    if (note && note->message == connection->messages_received) {
        wc->wc_flags |= IBV_WC_WITH_INV;
        wc->invalidated_rkey = note->key;
        STAILQ_REMOVE_HEAD(&connection->invalidations, link);
        free(note);
    }
}

static void on_completion(struct queue_pair *pair, struct ibv_wc *wc) {
    if (wc->status != IBV_WC_SUCCESS) {
        pair->ended = true;
    } else if (!(wc->opcode & IBV_WC_RECV)) {
        if (pair->signalled_head != pair->signalled_tail) {
            pair->freed = pair->signalled[pair->signalled_head++ % pair->capacity.max_send_wr];
        }
    } else if (is_iwarp()) {
        report_invalidation(&pair->connection, wc);
    } else if (wc->wc_flags & KERNEL_WITH_INVALIDATE) {
        wc->wc_flags = (wc->wc_flags & ~KERNEL_WITH_INVALIDATE) | IBV_WC_WITH_INV;
    }
}

int poll_completions(struct ibv_cq *cq, int wanted, struct ibv_wc *wc) {
    int kept = 0;
    for (int end = wanted; end == wanted && kept < wanted;) {
        int count = real.ops.poll_cq(cq, wanted - kept, wc + kept);
        if (count <= 0) {
            return kept > 0 ? kept : count;
        }
        end = kept + count;
        lock();
        for (int i = kept; i < end; i++) {
            // The hardware drivers discard the completions of a queue pair that is destroyed.
            struct queue_pair *pair = find_queue_pair(cq->context, wc[i].qp_num);
            if (pair) {
                on_completion(pair, &wc[i]);
                wc[kept++] = wc[i];
            }
        }
        unlock();
    }
    return kept;
}

// siw never notifies of a solicited completion, so there any completion has to do.
int request_notification(struct ibv_cq *cq, int solicited_only) {
    return real.ops.req_notify_cq(cq, solicited_only && !is_iwarp());
}
