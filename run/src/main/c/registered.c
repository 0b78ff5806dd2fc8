// Keeps most calls of free from the JVM while the guard is on. One bit stands for many pages, and is set for good once
// any of them has been registered. Thread-safe.
#include "library.h"

#define PAGE_SHIFT 12
#define BITS (1UL << 22)

static _Atomic uint64_t marks[BITS / 64];
static _Atomic bool has_marks;

// Marks the pages, or else returns whether any is marked.
static bool visit(uintptr_t start, size_t length, bool sets) {
    size_t first = start >> PAGE_SHIFT, pages = ((start + length - 1) >> PAGE_SHIFT) - first + 1;
    for (size_t i = 0; length && i < pages && i < BITS; i++) {
        size_t bit = (first + i) % BITS;
        if (sets)
            marks[bit / 64] |= 1ULL << bit % 64;
        else if (marks[bit / 64] >> bit % 64 & 1)
            return true;
    }
    return false;
}

void mark_registered(const void *start, size_t length) {
    if (settings.is_guard_on) {
        visit((uintptr_t)start, length, true);
        has_marks = true;
    }
}

EXPORT BEFORE_SANITIZER bool verbena_watches_memory(void) {
    return has_marks && !self.is_of_jvm && !self.is_calling && !self.is_ending && is_jvm_running();
}

EXPORT void verbena_on_free(uintptr_t start, size_t length, bool is_unmapped) {
    if (visit(start, length, false))
        CALL(FREE, start, length, is_unmapped);
}
