// The C half of Verbena's libibverbs. It answers the queries itself, and hands every other verb to a JVM that it
// starts inside the program. docs/architecture.md has the design.
#ifndef VERBENA_LIBRARY_H
#define VERBENA_LIBRARY_H

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Returns the definition that one of ours hides. Other libraries' constructors may call before ours has run.
#define NEXT(name)                                                                                                     \
    ({                                                                                                                 \
        static __typeof__(name) *_Atomic next;                                                                         \
        if (!next)                                                                                                     \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                                        \
        next;                                                                                                          \
    })

// For what AddressSanitizer calls as it starts, before its checks can work.
#define BEFORE_SANITIZER __attribute__((no_sanitize_address))

// The constants of the Java enum Verb, which is given their names.
// clang-format off
#define VERBS(X)                                                                                                       \
    X(POST_SEND) X(POST_BATCH) X(BIND_MW) X(POST_RECV) X(POST_SRQ_RECV) X(POLL_CQ) X(REQ_NOTIFY_CQ) X(GET_CQ_EVENT)    \
    X(ACK_CQ_EVENTS) X(GET_ASYNC_EVENT) X(ACK_ASYNC_EVENT) X(ALLOC_PD) X(DEALLOC_PD) X(REG_MR) X(REREG_MR) X(DEREG_MR) \
    X(ALLOC_MW) X(DEALLOC_MW) X(CREATE_COMP_CHANNEL) X(DESTROY_COMP_CHANNEL) X(CREATE_CQ) X(RESIZE_CQ) X(DESTROY_CQ)   \
    X(CREATE_SRQ) X(MODIFY_SRQ) X(QUERY_SRQ) X(DESTROY_SRQ) X(CREATE_QP) X(MODIFY_QP) X(QUERY_QP) X(DESTROY_QP)        \
    X(CREATE_AH) X(INIT_AH_FROM_WC) X(DESTROY_AH) X(ATTACH_MCAST) X(DETACH_MCAST) X(CLOSE_DEVICE) X(EXIT)              \
    X(ALLOCATE_BATCH) X(OPEN_DEVICE) X(QUERY_DEVICE) X(QUERY_PORT) X(QUERY_GID) X(BEGIN_BATCH) X(FREE)                 \
    X(GET_MR_ACCESS) X(CHECK_ID) X(RDMA_CREATE_EVENT_CHANNEL) X(RDMA_DESTROY_EVENT_CHANNEL) X(RDMA_CREATE_ID)          \
    X(RDMA_DESTROY_ID) X(RDMA_MIGRATE_ID) X(RDMA_SET_OPTION) X(RDMA_BIND_ADDR) X(RDMA_RESOLVE_ADDR)                    \
    X(RDMA_RESOLVE_ROUTE) X(RDMA_LISTEN) X(RDMA_GET_REQUEST) X(RDMA_CREATE_QP) X(RDMA_CREATE_SRQ) X(RDMA_INIT_QP_ATTR) \
    X(RDMA_CONNECT) X(RDMA_ESTABLISH) X(RDMA_ACCEPT) X(RDMA_REJECT) X(RDMA_NOTIFY) X(RDMA_DISCONNECT)                  \
    X(RDMA_JOIN_MULTICAST) X(RDMA_LEAVE_MULTICAST) X(RDMA_GET_CM_EVENT) X(RDMA_ACK_CM_EVENT)
// clang-format on
#define AS_CONSTANT(name) name,
enum verb { VERBS(AS_CONSTANT) };

// Java keeps each ibv_qp and ibv_cq at the start of so many zeroed bytes, which stay mapped once it is destroyed.
#define OBJECT_BYTES 512

// settings.c
extern struct settings {
    const char *jvm_path, *jvm_options, *address, *link, *limits;
    bool is_iwarp, is_guard_on;
    bool passes_queries; // A fault concerns a call that needs no JVM otherwise.
} settings;

// jvm.c

// What the library knows of one thread.
struct thread {
    bool is_of_jvm;  // The JVM has started it, or it starts the JVM.
    bool is_calling; // It is one of the program's, and runs Java now.
    bool is_attaching;
    bool is_exiting;  // It ends the process.
    bool is_ending;   // It ends, and has left the JVM.
    bool has_faulted; // Java has touched memory that is not there.
    int id;
    unsigned polls;
    void *jni;   // Set while it is attached.
    char *stack; // Where it runs Java.
};
extern __thread struct thread self __attribute__((tls_model("initial-exec")));
#define JAVA_STACK_BYTES (1 << 20)

// Starts the JVM if need be. Returns the verb's result, or a negated error number.
EXPORT long verbena_call(enum verb verb, long a, long b, long c, long d, long e);
#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_PADDED(verb, a, b, c, d, e, ...) verbena_call(verb, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

bool is_jvm_running(void);

// Returns whether this process was forked from one with a JVM, and then says why its calls fail.
bool is_cut_off(void);
void stand_back_if_exiting(void);
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The ways in which a verb reports what verbena_call has returned. Each sets errno.
static inline int as_error(long result) {
    return result < 0 ? errno = (int)-result : 0;
}

static inline int as_status(long result) {
    return as_error(result) ? -1 : 0;
}

static inline void *as_object(long result) {
    return as_error(result) ? NULL : (void *)result;
}

// stack.c
void call_on_stack(void *argument, void (*function)(void *), void *top);

// signals.c
void share_fault_signals(void *jvm);
void block_for_jvm(sigset_t *before);
void restore_signals(const sigset_t *before);

// threads.c
void watch_for_last_thread(void);

// Keeps what this thread allocates from LeakSanitizer, if the program has that. It cannot see the JVM's pointers.
void hide_allocations(bool is_hidden);

// address.c

// Returns 0 or an error number. The first call gives the process its address.
int find_gid(union ibv_gid *gid);
enum ibv_mtu active_mtu(void);
unsigned interface_index(void);

// limits.c
extern struct ibv_device_attr device_limits;
extern uint32_t max_message_bytes;

// registered.c
void mark_registered(const void *start, size_t length);
EXPORT bool verbena_watches_memory(void);
EXPORT void verbena_on_free(uintptr_t start, size_t length, bool is_unmapped);

// device.c
#define DEVICE_FILE_NAME "uverbs-verbena0"
bool is_open(struct ibv_context *context);

// verbs.c, cq_ex.c and qp_ex.c
void set_operations(struct verbs_context *context);
struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);

// Waits until a descriptor has an event, and returns what the verb that takes it returns.
EXPORT long verbena_await_event(int events, enum verb verb, void *source, void *first, void *second);
int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);

// Holds a queue from one call to another. It has no owner, since a goroutine may change threads in between.
typedef _Atomic bool queue_lock;
void lock_queue(queue_lock *lock);

#endif
