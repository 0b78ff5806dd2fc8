// Tells the JVM's threads from the program's.
#include "library.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WATCH_MICROSECONDS 20000

// A thread is counted only while it certainly exists.
static _Atomic unsigned long jvm_threads_started, jvm_threads_ended;
static _Atomic bool has_main_ended;

__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

void hide_allocations(bool is_hidden) {
    if (__lsan_disable)
        (is_hidden ? __lsan_disable : __lsan_enable)();
}

// ThreadSanitizer cannot see how compiled Java synchronizes, and takes the JVM's handling of faults for a mistake.
EXPORT const char *__tsan_default_suppressions(void) {
    return "race:libjvm.so\nsignal:libjvm.so\nmutex:libjvm.so\ndeadlock:libjvm.so\n";
}

struct start {
    void *(*function)(void *);
    void *argument;
};

static void *run_for_jvm(void *allocated) {
    struct start start = *(struct start *)allocated;
    self.is_of_jvm = true;
    free(allocated);
    jvm_threads_started++;
    hide_allocations(true);
    void *result = start.function(start.argument);
    hide_allocations(false);
    jvm_threads_ended++;
    return result;
}

static int create_for_jvm(pthread_t *thread, const pthread_attr_t *attr, struct start wanted) {
    struct start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = wanted;
    sigset_t before;
    block_for_jvm(&before);
    int error = NEXT(pthread_create)(thread, attr, run_for_jvm, start);
    restore_signals(&before);
    if (error)
        free(start);
    return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *), void *argument) {
    return self.is_of_jvm || self.is_calling ? create_for_jvm(thread, attr, (struct start){function, argument})
                                             : NEXT(pthread_create)(thread, attr, function, argument);
}

// The folder has two links, one for each thread, and one for the main thread although that has ended.
static bool has_program_ended(void) {
    unsigned long started = jvm_threads_started;
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink + jvm_threads_ended <= 3 + started;
}

static void *exit_after_program(void *unused) {
    while (!has_program_ended())
        usleep(WATCH_MICROSECONDS);
    self.is_of_jvm = false;
    exit(0);
}

// Once main has called pthread_exit, a process ends with its last thread. The JVM's would never end.
void watch_for_last_thread(void) {
    static atomic_flag is_watching;
    pthread_t thread;
    if (has_main_ended && is_jvm_running() && !atomic_flag_test_and_set(&is_watching))
        create_for_jvm(&thread, NULL, (struct start){.function = exit_after_program});
}

static void on_end_of_main(void *unused) {
    has_main_ended = true;
    watch_for_last_thread();
}

__attribute__((constructor(101))) static void watch_main(void) {
    pthread_key_t key;
    if (pthread_key_create(&key, on_end_of_main) == 0)
        pthread_setspecific(key, &self);
}
