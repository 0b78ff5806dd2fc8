// Lists, opens and describes the device. None of that starts the JVM, so a program may still fork afterwards.
// Thread-safe.
#include "library.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port

#define GID_TABLE_LENGTH 8
#define DEFAULT_PKEY 0xFFFF

// In the port's own codes: one lane of 25 Gb/s, and a link that is up. No standard names a software device's speed.
enum { WIDTH_1X = 1, SPEED_EDR = 32, LINK_DISABLED = 3, LINK_UP = 5 };

// A vendor's library looks behind the structure to tell whether the device is its own.
static struct {
    struct ibv_device device;
    void *zeros[32];
} the = {.device = {.node_type = IBV_NODE_CA,
                    .transport_type = IBV_TRANSPORT_IB,
                    .name = "verbena0",
                    .dev_name = DEVICE_FILE_NAME,
                    .dev_path = "/sys/class/infiniband_verbs/" DEVICE_FILE_NAME,
                    .ibdev_path = "/sys/class/infiniband/verbena0"}};

// A closed context is kept for the next open, so that a late call on it gets an error.
static struct context {
    struct context *next;
    bool is_open;
    struct verbs_context verbs;
} * contexts;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct context *find_open(struct ibv_context *wanted) {
    struct context *context = contexts;
    while (context && !(context->is_open && &context->verbs.context == wanted))
        context = context->next;
    return context;
}

bool is_open(struct ibv_context *context) {
    pthread_mutex_lock(&lock);
    bool is_found = find_open(context);
    pthread_mutex_unlock(&lock);
    return is_found;
}

EXPORT struct ibv_device **ibv_get_device_list(int *count) {
    struct ibv_device **list = calloc(2, sizeof *list);
    if (list)
        list[0] = &the.device;
    if (count)
        *count = list ? 1 : 0;
    return list;
}

EXPORT void ibv_free_device_list(struct ibv_device **list) {
    free(list);
}

EXPORT const char *ibv_get_device_name(struct ibv_device *device) {
    return device == &the.device ? device->name : as_object(-EINVAL);
}

// The kernel has none for it.
EXPORT int ibv_get_device_index(struct ibv_device *device) {
    return -1;
}

EXPORT __be64 ibv_get_device_guid(struct ibv_device *device) {
    union ibv_gid gid;
    return device == &the.device && find_gid(&gid) == 0 ? gid.global.interface_id : 0;
}

// Lets a fault fail a call that is answered here.
static long ask_faults(enum verb verb, struct ibv_context *context) {
    return settings.passes_queries ? CALL(verb, context) : 0;
}

// Fills a structure that may be of an older or a newer version than ours.
static int answer(struct ibv_context *context, bool is_valid, void *out, size_t size, const void *value, size_t known) {
    if (!is_open(context) || !is_valid || !out)
        return errno = EINVAL;
    memset(out, 0, size);
    memcpy(out, value, size < known ? size : known);
    return 0;
}

static int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *out, size_t size) {
    struct ibv_device_attr_ex attr = {
        .orig_attr = device_limits, .device_cap_flags_ex = device_limits.device_cap_flags, .phys_port_cnt_ex = 1};
    attr.orig_attr.node_guid = attr.orig_attr.sys_image_guid = ibv_get_device_guid(&the.device);
    return as_error(ask_faults(QUERY_DEVICE, context))
               ?: answer(context, !input || !input->comp_mask, out, size, &attr, sizeof attr);
}

EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *out) {
    return query_device_ex(context, NULL, (struct ibv_device_attr_ex *)out, sizeof *out);
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *out, size_t size) {
    long is_down = ask_faults(QUERY_PORT, context);
    struct ibv_port_attr attr = {.state = is_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
                                 .max_mtu = IBV_MTU_4096,
                                 .active_mtu = active_mtu(),
                                 .gid_tbl_len = GID_TABLE_LENGTH,
                                 .port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
                                 .max_msg_sz = max_message_bytes,
                                 .pkey_tbl_len = 1,
                                 .max_vl_num = 1,
                                 .active_width = WIDTH_1X,
                                 .active_speed = SPEED_EDR,
                                 .phys_state = is_down ? LINK_DISABLED : LINK_UP,
                                 .link_layer = IBV_LINK_LAYER_ETHERNET,
                                 .flags = IBV_QPF_GRH_REQUIRED};
    return as_error(is_down) ?: answer(context, port == 1, out, size, &attr, sizeof attr);
}

// Old programs have a structure that ends with the flags.
EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out) {
    return query_port(context, port, (struct ibv_port_attr *)out, offsetof(struct ibv_port_attr, port_cap_flags2));
}

// In units of 100 Mb/s.
EXPORT int ibv_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *out) {
    return answer(context, port == 1, out, sizeof *out, &(uint64_t){250}, sizeof *out);
}

EXPORT int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *out,
                             uint32_t flags, size_t size) {
    struct ibv_gid_entry entry = {.port_num = 1,
                                  .gid_type = settings.is_iwarp ? IBV_GID_TYPE_IB : IBV_GID_TYPE_ROCE_V2,
                                  .ndev_ifindex = interface_index()};
    bool is_empty = port == 1 && index > 0 && index < GID_TABLE_LENGTH;
    int error = as_error(ask_faults(QUERY_GID, context)) ?: is_empty ? ENODATA : find_gid(&entry.gid);
    return error ? errno = error : answer(context, port == 1 && index == 0 && !flags, out, size, &entry, sizeof entry);
}

EXPORT ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *out, size_t room, uint32_t flags,
                                    size_t size) {
    int error = _ibv_query_gid_ex(context, 1, 0, room ? out : NULL, flags, size);
    return error ? -error : 1;
}

// An empty entry is all zeros.
EXPORT int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *out) {
    struct ibv_gid_entry entry = {0};
    int error = ibv_query_gid_ex(context, port, (uint32_t)index, &entry, 0);
    return (error && error != ENODATA) || answer(context, true, out, sizeof *out, &entry.gid, sizeof *out) ? -1 : 0;
}

// A private call of rdma-core's own tools. It has 1 for RoCEv2, and 0 for all else.
EXPORT int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index, int *out) {
    bool is_valid = port == 1 && index < GID_TABLE_LENGTH;
    return answer(context, is_valid, out, sizeof *out, &(int){index == 0 && !settings.is_iwarp}, sizeof *out) ? -1 : 0;
}

EXPORT int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *out) {
    return answer(context, port == 1 && index == 0, out, sizeof *out, &(__be16){DEFAULT_PKEY}, sizeof *out) ? -1 : 0;
}

EXPORT int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey) {
    __be16 only;
    return ibv_query_pkey(context, port, pkey == DEFAULT_PKEY ? 0 : -1, &only);
}

static struct context *take_context(void) {
    struct context *context = contexts;
    while (context && context->is_open)
        context = context->next;
    if (!context && (context = calloc(1, sizeof *context))) {
        context->next = contexts;
        contexts = context;
    }
    return context;
}

static void release(struct ibv_context *closing) {
    pthread_mutex_lock(&lock);
    struct context *context = find_open(closing);
    if (context) {
        close(closing->async_fd);
        closing->async_fd = -1;
        context->is_open = false;
    }
    pthread_mutex_unlock(&lock);
}

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device) {
    if (device != &the.device)
        return as_object(-EINVAL);
    int events = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
    if (events < 0)
        return NULL;
    pthread_mutex_lock(&lock);
    struct context *context = take_context();
    if (context) {
        context->is_open = true;
        context->verbs = (struct verbs_context){.query_port = query_port,
                                                .query_device_ex = query_device_ex,
                                                .sz = sizeof context->verbs,
                                                .context = {.device = device,
                                                            .cmd_fd = -1,
                                                            .async_fd = events,
                                                            .num_comp_vectors = 1,
                                                            .abi_compat = __VERBS_ABI_IS_EXTENDED}};
        set_operations(&context->verbs);
    } else {
        close(events);
    }
    pthread_mutex_unlock(&lock);
    long result = context ? ask_faults(OPEN_DEVICE, &context->verbs.context) : -ENOMEM;
    if (context && result < 0)
        release(&context->verbs.context);
    return as_object(result < 0 ? result : (long)&context->verbs.context);
}

EXPORT int ibv_close_device(struct ibv_context *closing) {
    if (as_error(!is_open(closing) ? -EINVAL : is_jvm_running() ? CALL(CLOSE_DEVICE, closing) : 0))
        return -1;
    release(closing);
    return 0;
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&lock);
}

// Parent and child must not take each other's events.
static void after_fork_in_child(void) {
    for (struct context *context = contexts; context; context = context->next) {
        int shared = context->verbs.context.async_fd;
        int own = context->is_open ? eventfd(0, EFD_SEMAPHORE) : -1;
        if (own >= 0) {
            fcntl(own, F_SETFL, fcntl(shared, F_GETFL));
            dup3(own, shared, O_CLOEXEC);
            close(own);
        }
    }
    after_fork();
}

__attribute__((constructor(102))) static void set_up(void) {
    if (settings.is_iwarp) {
        the.device.node_type = IBV_NODE_RNIC;
        the.device.transport_type = IBV_TRANSPORT_IWARP;
    }
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
