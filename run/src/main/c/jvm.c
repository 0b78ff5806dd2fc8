// Starts the JVM at the first verb that needs it, and carries each call there. Thread-safe.
#include "library.h"
#include <execinfo.h>
#include <jni.h>
#include <locale.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// Addresses for the structures that Java hands out. Only those in use take memory.
#define OBJECT_SPACE_BYTES (384L << 20)
#define MAX_OPTIONS 256
#define EXIT_SECONDS 10
#define LAST_ACK_NANOS 20000000
#define MAX_FRAMES 20
#define POLLS_FOR_EACH_STACK 256
#define AS_NAME(name) #name " "

__thread struct thread self;

static _Atomic enum { NOT_STARTED, STARTING, RUNNING, FAILED, FORKED } state;
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_exiting;
static pid_t jvm_process;
static int start_error;
static pthread_key_t detach_key;

static JavaVM *jvm;
static jclass entry_class;
static jmethodID settle;

// Where the program has called, for the guard. CallSite reads it.
struct call_site {
    long thread, count;
    void *frames[MAX_FRAMES];
};

static long (*upcall)(long verb, long a, long b, long c, long d, long e, struct call_site *site);

void complain(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    // Another thread may have held the lock of stderr across a fork.
    dprintf(STDERR_FILENO, "verbena: %s\n", text);
}

bool is_jvm_running(void) {
    return state == RUNNING;
}

bool is_cut_off(void) {
    static atomic_flag has_complained;
    if (state == FORKED && !atomic_flag_test_and_set(&has_complained))
        complain("process %d cannot use RDMA, since it was forked after its parent had begun to; "
                 "fork before the first ibv_alloc_pd or ibv_create_cq, or call exec in the child",
                 getpid());
    return state == FORKED;
}

void lock_queue(queue_lock *lock) {
    while (atomic_exchange(lock, true) && !is_cut_off())
        sched_yield();
}

// The JDK would set the program's locale from the environment.
EXPORT char *setlocale(int category, const char *locale) {
    return NEXT(setlocale)(category, self.is_of_jvm ? NULL : locale);
}

static JNIEnv *create_jvm(void) {
    if (!settings.jvm_path || !settings.jvm_options ||
        dlsym(RTLD_DEFAULT, "pthread_getattr_np") != pthread_getattr_np) {
        complain("this libibverbs works only in a program that 'verbena run' has started");
        return NULL;
    }
    if (dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD)) {
        complain("a process can have only one JVM, so 'verbena run' cannot serve a Java program; "
                 "use Verbena's Java API there");
        return NULL;
    }
    void *library = dlopen(settings.jvm_path, RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
        complain("cannot load the JVM: %s", dlerror());
        return NULL;
    }
    static JavaVMOption options[MAX_OPTIONS];
    JavaVMInitArgs arguments = {.version = JNI_VERSION_21, .options = options};
    // Go, which this symbol gives away, ends by a system call of its own, and would take a delayed ACK with it.
    if (dlsym(RTLD_DEFAULT, "_cgo_topofstack"))
        options[arguments.nOptions++].optionString = "-Dverbena.roce.delayAcks=false";
    char *rest = strdup(settings.jvm_options);
    for (char *option; arguments.nOptions < MAX_OPTIONS && (option = strsep(&rest, "\n"));)
        options[arguments.nOptions++].optionString = option;
    share_fault_signals(library);
    __typeof__(JNI_CreateJavaVM) *create = dlsym(library, "JNI_CreateJavaVM");
    JNIEnv *jni;
    if (rest || create(&jvm, (void **)&jni, &arguments) != JNI_OK) {
        complain("cannot start the JVM; check VERBENA_OPTS");
        return NULL;
    }
    return jni;
}

// Returns the address of the upcall, or a negated error number.
static long open_java_device(JNIEnv *jni, const union ibv_gid *gid, void *objects) {
    jclass found = (*jni)->FindClass(jni, "dev/verbena/run/Entry");
    jmethodID open = found ? (*jni)->GetStaticMethodID(jni, found, "open", "(JJJJJ)J") : NULL;
    settle = open ? (*jni)->GetStaticMethodID(jni, found, "settle", "()V") : NULL;
    long result = -ENODEV;
    if (settle) {
        entry_class = (*jni)->NewGlobalRef(jni, found);
        result = (*jni)->CallStaticLongMethod(jni, found, open, (jlong)VERBS(AS_NAME), (jlong)gid,
                                              (jlong)&device_limits, (jlong)objects, (jlong)OBJECT_SPACE_BYTES);
    }
    if (!(*jni)->ExceptionCheck(jni))
        return result;
    (*jni)->ExceptionDescribe(jni);
    return -ENODEV;
}

static void *start_jvm(void *gid) {
    // The JDK takes the encoding of file names from this thread's locale.
    uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", 0));
    void *objects =
        mmap(NULL, OBJECT_SPACE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (objects == MAP_FAILED)
        return (void *)-ENOMEM;
    JNIEnv *jni = create_jvm();
    long result = jni ? open_java_device(jni, gid, objects) : -ENODEV;
    if (jni)
        (*jvm)->DetachCurrentThread(jvm);
    freelocale(uselocale(LC_GLOBAL_LOCALE));
    return (void *)result;
}

static void detach_on_java_stack(void *unused) {
    (*jvm)->DetachCurrentThread(jvm);
}

static void detach(void *unused) {
    // A signal handler may have ended the thread in the middle of a call.
    if (state != RUNNING || self.is_calling)
        return;
    self.is_calling = true;
    call_on_stack(NULL, detach_on_java_stack, self.stack + JAVA_STACK_BYTES);
    munmap(self.stack, JAVA_STACK_BYTES);
    self = (struct thread){.is_ending = true};
}

static void close_device(int status, void *unused) {
    if (state == RUNNING) {
        self.is_exiting = is_exiting = true;
        CALL(EXIT);
    }
}

// The device may owe the ACK of the last message, which its thread sends within a millisecond. Closing the device is
// not safe here, since this may be a signal handler or a child of vfork.
EXPORT void _exit(int status) {
    if (state == RUNNING && !is_exiting && !self.is_of_jvm && getpid() == jvm_process)
        nanosleep(&(struct timespec){.tv_nsec = LAST_ACK_NANOS}, NULL);
    while (true)
        syscall(SYS_exit_group, status);
}

EXPORT void _Exit(int status) {
    _exit(status);
}

static long start_on_new_thread(void) {
    union ibv_gid gid;
    pthread_t thread;
    pthread_attr_t attr;
    void *result;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 8 * JAVA_STACK_BYTES);
    int error = find_gid(&gid) ?: pthread_key_create(&detach_key, detach)
                                      ?: pthread_create(&thread, &attr, start_jvm, &gid) ?: pthread_join(thread, &result);
    pthread_attr_destroy(&attr);
    return error ? -error : (long)result;
}

// Returns 0 or an error number.
static int require_jvm(void) {
    if (is_cut_off())
        return ENODEV;
    pthread_mutex_lock(&start_lock);
    if (state == NOT_STARTED) {
        state = STARTING;
        jvm_process = getpid();
        long result = start_on_new_thread();
        upcall = (void *)result;
        start_error = result < 0 ? (int)-result : 0;
        state = start_error ? FAILED : RUNNING;
        watch_for_last_thread();
    }
    pthread_mutex_unlock(&start_lock);
    return start_error;
}

static void attach_on_java_stack(void *unused) {
    self.is_attaching = true;
    if ((*jvm)->AttachCurrentThreadAsDaemon(jvm, &self.jni, NULL) != JNI_OK)
        self.jni = NULL;
    self.is_attaching = false;
}

// Returns 0 or an error number.
static int attach(void) {
    self.stack = mmap(NULL, JAVA_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (self.stack == MAP_FAILED)
        return ENOMEM;
    call_on_stack(NULL, attach_on_java_stack, self.stack + JAVA_STACK_BYTES);
    if (!self.jni) {
        munmap(self.stack, JAVA_STACK_BYTES);
        return ENOMEM;
    }
    return pthread_setspecific(detach_key, &self);
}

struct call {
    long verb, a, b, c, d, e, result;
};

static long call_up(const struct call *call, struct call_site *site) {
    return upcall(call->verb, call->a, call->b, call->c, call->d, call->e, site);
}

// A stack takes longer than a poll, so few polls have one. Java asks for it if it finds a mistake.
static long call_up_for_guard(const struct call *call) {
    long result = call->verb == POLL_CQ && ++self.polls % POLLS_FOR_EACH_STACK ? call_up(call, NULL) : -ERESTART;
    if (result != -ERESTART)
        return result;
    struct call_site site = {.thread = self.id = self.id ?: gettid()};
    site.count = backtrace(site.frames, MAX_FRAMES);
    return call_up(call, &site);
}

static void call_on_java_stack(void *argument) {
    struct call *call = argument;
    call->result = settings.is_guard_on ? call_up_for_guard(call) : call_up(call, NULL);
    if (self.has_faulted) {
        // The JVM may still owe this thread the exception, which would end the process if it came outside a verb.
        JNIEnv *jni = self.jni;
        self.has_faulted = false;
        (*jni)->CallStaticVoidMethod(jni, entry_class, settle);
        if ((*jni)->ExceptionCheck(jni))
            call->result = -EFAULT;
        (*jni)->ExceptionClear(jni);
    }
}

// Another thread would take the closing of the device for a failure, and might change the exit status.
void stand_back_if_exiting(void) {
    if (is_exiting && !self.is_exiting)
        sleep(EXIT_SECONDS);
}

long verbena_call(enum verb verb, long a, long b, long c, long d, long e) {
    // No verb is safe in a signal handler that has interrupted another.
    if (self.is_calling)
        return -EDEADLK;
    int programs_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    stand_back_if_exiting();
    self.is_calling = true;
    hide_allocations(true);
    int error = (state == RUNNING ? 0 : require_jvm()) ?: self.jni ? 0 : attach();
    struct call call = {verb, a, b, c, d, e, -error};
    if (!error)
        call_on_stack(&call, call_on_java_stack, self.stack + JAVA_STACK_BYTES);
    hide_allocations(false);
    self.is_calling = false;
    stand_back_if_exiting();
    pthread_setcancelstate(cancel_state, NULL);
    errno = programs_errno;
    return call.result;
}

// A child has none of the JVM's threads, and cannot start another JVM.
static void on_fork(void) {
    if (state != NOT_STARTED)
        state = FORKED;
    start_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor(101))) static void watch_process(void) {
    pthread_atfork(NULL, NULL, on_fork);
    // A handler that is set this early runs after all destructors, which may still make calls. A destructor of ours,
    // or a handler of atexit, would run before that of a library which finds libibverbs by dlopen.
    on_exit(close_device, NULL);
}
