// Chooses the profile and finds the real functions, when the shim is loaded.
#include "shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

const struct profile *profile;
struct real_functions real;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void lock(void) {
    pthread_mutex_lock(&mutex);
}

void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

void die(const char *what, const char *detail) {
    fprintf(stderr, "verbena shim: %s: %s\n", what, detail);
    _Exit(70);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(MAX(count, 1), size);
    if (!memory) {
        die("cannot allocate", "out of memory");
    }
    return memory;
}

static void *find(const char *library, const char *name, const char *version) {
    void *handle = dlopen(library, RTLD_NOW);
    void *function = handle ? dlvsym(handle, name, version) : NULL;
    if (!function) {
        die(name, dlerror());
    }
    return function;
}

__attribute__((constructor)) static void load(void) {
    const char *name = getenv("VERBENA_SHIM_PROFILE");
    profile = name ? profile_named(name) : NULL;
    if (!profile) {
        die("VERBENA_SHIM_PROFILE", "set it to mlx5, bnxt_re, irdma, cxgb4 or efa");
    }
#define FIND_VERB(name) real.name = find("libibverbs.so.1", #name, "IBVERBS_1.1");
#define FIND_CM(name) real.name = find("librdmacm.so.1", #name, "RDMACM_1.0");
    VERBS_FUNCTIONS(FIND_VERB)
    CM_FUNCTIONS(FIND_CM)
    real.ibv_reg_mr_iova = find("libibverbs.so.1", "ibv_reg_mr_iova", "IBVERBS_1.7");
}
