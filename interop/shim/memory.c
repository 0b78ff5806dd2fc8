// Registrations and memory windows.
#include "shim.h"

struct registration {
    LIST_ENTRY(registration) link;
    struct ibv_mr *mr;
    int access;
    int bound_windows;
};

struct window {
    LIST_ENTRY(window) link;
    struct ibv_mw *mw;
    // What the caller bound it to, and what rxe did.
    struct registration *bound;
    struct ibv_mr *range;
};

static LIST_HEAD(, registration) registrations;
static LIST_HEAD(, window) windows;
static long remote_write_bytes;
static long remote_write_peak;

static struct registration *find_registration(struct ibv_pd *pd, uint32_t lkey) {
    struct registration *each;
    LIST_FOREACH (each, &registrations, link) {
        if (each->mr->pd == pd && each->mr->lkey == lkey) {
            return each;
        }
    }
    return NULL;
}

static struct window *window_of(struct ibv_mw *mw) {
    struct window *each;
    LIST_FOREACH (each, &windows, link) {
        if (each->mw == mw) {
            return each;
        }
    }
    die("a memory window", "used after it was freed");
}

static struct ibv_mr *note_registration(struct ibv_mr *mr, size_t length, int access) {
    if (!mr) {
        return NULL;
    }
    struct registration *made = allocate(1, sizeof *made);
    made->mr = mr;
    made->access = access;
    lock();
    LIST_INSERT_HEAD(&registrations, made, link);
    if (access & IBV_ACCESS_REMOTE_WRITE) {
        remote_write_bytes += length;
        remote_write_peak = MAX(remote_write_peak, (long)length);
    }
    unlock();
    return mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access) {
    return note_registration(real.ibv_reg_mr(pd, address, length, access), length, access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, int access) {
    return note_registration(real.ibv_reg_mr_iova(pd, address, length, iova, access), length, access);
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    lock();
    struct registration *known = find_registration(mr->pd, mr->lkey);
    if (!known) {
        die("a registration", "freed twice");
    }
    long writable = known->access & IBV_ACCESS_REMOTE_WRITE ? mr->length : 0;
    int error = known->bound_windows > 0 ? EBUSY : real.ibv_dereg_mr(mr);
    if (!error) {
        remote_write_bytes -= writable;
        LIST_REMOVE(known, link);
        free(known);
    }
    unlock();
    return error;
}

bool allows_remote_write(struct ibv_pd *pd, uint32_t lkey) {
    struct registration *known = find_registration(pd, lkey);
    return known && (known->access & IBV_ACCESS_REMOTE_WRITE);
}

struct ibv_mw *allocate_window(struct ibv_pd *pd, enum ibv_mw_type type) {
    if (!profile->allocates_windows) {
        return refuse(EOPNOTSUPP);
    }
    struct ibv_mw *mw;
    if (is_iwarp()) {
        // siw has no windows, so this one can only be freed again.
        mw = allocate(1, sizeof *mw);
        *mw = (struct ibv_mw){.context = pd->context, .pd = pd, .type = type};
    } else if (!(mw = real.ops.alloc_mw(pd, type))) {
        return NULL;
    }
    struct window *made = allocate(1, sizeof *made);
    made->mw = mw;
    lock();
    LIST_INSERT_HEAD(&windows, made, link);
    unlock();
    return mw;
}

int free_window(struct ibv_mw *mw) {
    lock();
    struct window *window = window_of(mw);
    int error = 0;
    if (is_iwarp()) {
        free(mw);
    } else {
        error = real.ops.dealloc_mw(mw);
    }
    if (!error) {
        if (window->bound) {
            window->bound->bound_windows--;
            real.ibv_dereg_mr(window->range);
        }
        LIST_REMOVE(window, link);
        free(window);
    }
    unlock();
    return error;
}

// rxe checks an access against the region behind a window, so the window gets a region of just its range.
int narrow_bind(struct ibv_mw *mw, struct ibv_mw_bind_info *info) {
    if (profile->longest_bind && info->length > profile->longest_bind) {
        return EOPNOTSUPP;
    }
    struct window *window = window_of(mw);
    if (window->bound) {
        die("a memory window", "binding it a second time is not imitated");
    }
    struct registration *whole = info->mr ? find_registration(info->mr->pd, info->mr->lkey) : NULL;
    if (!whole || info->length == 0 || info->addr < (uintptr_t)whole->mr->addr ||
        info->addr + info->length > (uintptr_t)whole->mr->addr + whole->mr->length) {
        // rxe judges it as it is.
        return 0;
    }
    window->range = real.ibv_reg_mr(whole->mr->pd, (void *)(uintptr_t)info->addr, info->length, whole->access);
    if (!window->range) {
        return errno;
    }
    window->bound = whole;
    whole->bound_windows++;
    info->mr = window->range;
    return 0;
}

long verbena_shim_remote_write_bytes(void) {
    lock();
    long bytes = remote_write_bytes;
    unlock();
    return bytes;
}

long verbena_shim_remote_write_peak(void) {
    lock();
    long peak = remote_write_peak;
    remote_write_peak = 0;
    unlock();
    return peak;
}
