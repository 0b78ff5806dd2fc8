// A test program runs the cases that its arguments name, or all, and ends at the first check that fails.
#ifndef HARNESS_H
#define HARNESS_H

#include "../../../examples/ends.h"

struct test_case {
    const char *name;
    void (*run)(void);
};
#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    static const struct test_case *case_##name __attribute__((used, section("cases"), no_reorder)) =                   \
        &(const struct test_case){#name, name};                                                                        \
    static void name(void)

// Sends a message between two new queue pairs, and checks it.
void exchange(void);

#endif
