// Tells the guard of the memory that a program gives back. It is loaded only with --guard.
#include "../library.h"
#include <malloc.h>
#include <stdarg.h>
#include <sys/mman.h>

EXPORT BEFORE_SANITIZER void free(void *block) {
    // dlsym may call this as it looks for the next one.
    static __thread __attribute__((tls_model("initial-exec"))) volatile bool is_looking;
    static void (*_Atomic next_free)(void *);
    if (!block || is_looking)
        return;
    if (!next_free) {
        is_looking = true;
        next_free = dlsym(RTLD_NEXT, "free");
        is_looking = false;
    }
    if (verbena_watches_memory())
        verbena_on_free((uintptr_t)block, malloc_usable_size(block), false);
    next_free(block);
}

// The guard must hear of memory before it is given back, since another thread may then get it and register it. So a
// block that outgrows its place counts as freed, even if it happens to stay.
EXPORT void *realloc(void *block, size_t length) {
    size_t before = block && verbena_watches_memory() ? malloc_usable_size(block) : 0;
    if (before && (length > before || length == 0))
        verbena_on_free((uintptr_t)block, before, false);
    return NEXT(realloc)(block, length);
}

EXPORT int munmap(void *start, size_t length) {
    if (verbena_watches_memory())
        verbena_on_free((uintptr_t)start, length, true);
    return NEXT(munmap)(start, length);
}

EXPORT void *mremap(void *start, size_t before, size_t length, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    // As in realloc.
    bool may_move = flags & MREMAP_MAYMOVE && (length > before || flags != MREMAP_MAYMOVE);
    size_t kept = may_move ? 0 : length;
    if (kept < before && verbena_watches_memory())
        verbena_on_free((uintptr_t)start + kept, before - kept, true);
    return NEXT(mremap)(start, before, length, flags, target);
}
