// What the examples and the tests are written with: two queue pairs in one process, and checks that end it.
// It is ordinary libibverbs, and knows nothing of Verbena.
#ifndef ENDS_H
#define ENDS_H

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(condition)                                                                                               \
    ((condition) ? (void)0                                                                                             \
                 : (fprintf(stderr, "%s:%d: not %s (errno %d)\n", __FILE__, __LINE__, #condition, errno), _exit(99)))
#define EQUAL(actual, expected)                                                                                        \
    ({                                                                                                                 \
        long long got = (long long)(actual);                                                                           \
        if (got != (long long)(expected)) {                                                                            \
            fprintf(stderr, "%s:%d: %s is %lld, not %s\n", __FILE__, __LINE__, #actual, got, #expected);               \
            _exit(99);                                                                                                 \
        }                                                                                                              \
    })
#define OK(call) EQUAL(call, 0)
#define MADE(call)                                                                                                     \
    ({                                                                                                                 \
        __typeof__(call) made = (call);                                                                                \
        CHECK(made &&#call);                                                                                           \
        made;                                                                                                          \
    })
#define FAILS(condition, error) (errno = 0, CHECK(condition), EQUAL(errno, error))

enum { DEPTH = 16, BYTES = 16384, QKEY = 0x11111111 };
#define ALL_ACCESS                                                                                                     \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

// A queue pair with all that it needs.
struct end {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    char *bytes;
};

struct ibv_context *open_device(void);

// Opens all but the queue pair, on a new context if it is given none.
struct end open_end(struct ibv_context *context);
struct ibv_qp_init_attr shape_of(struct end *end, enum ibv_qp_type type);
void close_end(struct end *end);
struct ibv_ah_attr address_of(struct ibv_context *context);
void to_init(struct ibv_qp *qp);

// Goes from RESET to RTS. A reliable queue pair does not retry when its peer has no receive.
void connect_to(struct ibv_qp *qp, struct ibv_qp *peer);
void connect_at(struct ibv_qp *qp, struct ibv_ah_attr address, uint32_t number);
void open_pair(struct end *a, struct end *b, enum ibv_qp_type type);
void close_pair(struct end *a, struct end *b);

struct ibv_sge element(struct end *end, size_t offset, uint32_t length);
int post_receive(struct end *end, uint64_t id, struct ibv_sge sge);

// Signals the request, and gives it one element.
int post(struct end *end, struct ibv_send_wr wr, struct ibv_sge sge);
struct ibv_send_wr rdma(enum ibv_wr_opcode opcode, struct end *peer, size_t offset);
#define SEND ((struct ibv_send_wr){.opcode = IBV_WR_SEND})

struct ibv_wc next_completion(struct ibv_cq *cq);
#define COMPLETES(end, expected)                                                                                       \
    ({                                                                                                                 \
        struct ibv_wc completed = next_completion((end).cq);                                                           \
        EQUAL(completed.status, expected);                                                                             \
        completed;                                                                                                     \
    })

// Waits for an asynchronous event, and acknowledges it.
struct ibv_async_event next_event(struct ibv_context *context);
bool is_readable(int descriptor, int milliseconds);

// Whether an example was asked for its twin without the mistake.
#define IS_CORRECTED (argc > 1 && strcmp(argv[1], "corrected") == 0)

#endif
