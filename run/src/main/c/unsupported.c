// What the device lacks. Programs bind these symbols as they load, so each must exist. build-library gives the names in
// symbols.txt to these definitions. No header is included, since each stands for functions of many types.
#include <errno.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT int verbena_returns_error(void) {
    return errno = EOPNOTSUPP;
}

EXPORT long verbena_returns_minus_one(void) {
    errno = EOPNOTSUPP;
    return -1;
}

EXPORT void *verbena_returns_null(void) {
    errno = EOPNOTSUPP;
    return NULL;
}
