// What 'verbena run' has put into the environment, and has checked. It is read as the library loads, since a program
// may clear its environment or write its title over it.
#include "library.h"
#include <stdlib.h>

struct settings settings;

static const char *copy_of(const char *name) {
    const char *value = getenv(name);
    return value ? strdup(value) : NULL;
}

// Later constructors of the library use it.
__attribute__((constructor(101))) static void read_environment(void) {
    settings = (struct settings){.jvm_path = copy_of("VERBENA_RUN_JVM"),
                                 .jvm_options = copy_of("VERBENA_RUN_OPTIONS"),
                                 .address = copy_of("VERBENA_RUN_ADDRESS"),
                                 .link = copy_of("VERBENA_RUN_LINK"),
                                 .limits = copy_of("VERBENA_RUN_LIMITS"),
                                 .is_iwarp = getenv("VERBENA_RUN_IWARP"),
                                 .is_guard_on = getenv("VERBENA_RUN_GUARD"),
                                 .passes_queries = getenv("VERBENA_RUN_QUERIES")};
}
