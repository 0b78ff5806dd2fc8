// Leaves the program its signals. The JVM needs those of faults, for its null checks and safepoints, so one handler
// gives each fault to whoever has caused it. The JVM gets no other signal, and its threads block them all.
#include "library.h"
#include <unistd.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

// Set once the handler is shared.
static int (*_Atomic jvm_handler)(int number, siginfo_t *info, void *context, int aborts_if_unknown);

// What the program has asked for, by signal.
static struct sigaction programs_actions[NSIG];

// The process whose actions those are. A child of vfork has the same memory, but handlers of its own.
static pid_t owner;

static void become_owner(void) {
    owner = getpid();
}

static bool is_shared(int number) {
    for (size_t i = 0; jvm_handler && i < COUNT(fault_signals); i++)
        if (fault_signals[i] == number)
            return getpid() == owner;
    return false;
}

static sigset_t without_faults(sigset_t set) {
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        sigdelset(&set, fault_signals[i]);
    return set;
}

static void give_to_jvm(int number, siginfo_t *info, void *context) {
    if (jvm_handler(number, info, context, false))
        return;
    // The program may have unmapped registered memory, or passed a wild pointer. The JVM turns such an access into
    // an exception, but expects it only from a mapped file that was cut short.
    if (number == SIGSEGV && jvm_handler(SIGBUS, info, context, false))
        self.has_faulted = true;
    else
        jvm_handler(number, info, context, true);
}

static void give_to_program(int number, siginfo_t *info, void *context) {
    struct sigaction action = programs_actions[number];
    bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && !was_sent)) {
        // A fault recurs when this returns, and a core file then shows it as it was.
        NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent)
            raise(number);
    } else if (action.sa_handler != SIG_IGN) {
        if (action.sa_flags & SA_RESETHAND)
            programs_actions[number].sa_handler = SIG_DFL;
        if (action.sa_flags & SA_SIGINFO)
            action.sa_sigaction(number, info, context);
        else
            action.sa_handler(number);
    }
}

static void on_fault(int number, siginfo_t *info, void *context) {
    if (info->si_code > 0 && (self.is_calling || self.is_of_jvm))
        give_to_jvm(number, info, context);
    else
        give_to_program(number, info, context);
}

// The shared handler has the program's mask and stack.
static int install(int number, struct sigaction action) {
    programs_actions[number] = action;
    action.sa_sigaction = on_fault;
    action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)) | SA_SIGINFO;
    return NEXT(sigaction)(number, &action, NULL);
}

void share_fault_signals(void *jvm) {
    become_owner();
    pthread_atfork(NULL, NULL, become_owner);
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        NEXT(sigaction)(fault_signals[i], NULL, &programs_actions[fault_signals[i]]);
    jvm_handler = dlsym(jvm, "JVM_handle_linux_signal");
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        install(fault_signals[i], programs_actions[fault_signals[i]]);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    // The JDK's channels interrupt each other with a real-time signal, which they may keep.
    if (self.is_of_jvm && number < SIGRTMIN) {
        if (old)
            *old = (struct sigaction){.sa_handler = SIG_DFL};
        return 0;
    }
    if (!is_shared(number))
        return NEXT(sigaction)(number, action, old);
    struct sigaction before = programs_actions[number];
    int result = action ? install(number, *action) : 0;
    if (old)
        *old = before;
    return result;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
    struct sigaction old;
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
    return old.sa_handler;
}

// The C library's own would not pass through our sigaction.
EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return is_shared(number) ? set_handler(number, handler, SA_RESTART) : NEXT(signal)(number, handler);
}

// What signal stands for in a program that is compiled as strict C.
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return is_shared(number) ? set_handler(number, handler, (int)SA_RESETHAND | SA_NODEFER)
                             : NEXT(__sysv_signal)(number, handler);
}

// A thread that runs Java must not block the signals of faults, and the JVM must unblock no others.
static const sigset_t *limited(int how, const sigset_t *set, sigset_t *copy) {
    if (set && how == SIG_UNBLOCK && (self.is_of_jvm || self.is_attaching)) {
        sigemptyset(copy);
        for (size_t i = 0; i < COUNT(fault_signals); i++)
            sigaddset(copy, fault_signals[i]);
        return copy;
    }
    if (set && how != SIG_UNBLOCK && self.jni) {
        *copy = without_faults(*set);
        return copy;
    }
    return set;
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    return NEXT(pthread_sigmask)(how, limited(how, set, &copy), old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    return NEXT(sigprocmask)(how, limited(how, set, &copy), old);
}

// Blocks all but the signals of faults, so that a new thread of the JVM inherits that mask.
void block_for_jvm(sigset_t *before) {
    sigset_t all;
    sigfillset(&all);
    all = without_faults(all);
    NEXT(pthread_sigmask)(SIG_SETMASK, &all, before);
}

void restore_signals(const sigset_t *before) {
    NEXT(pthread_sigmask)(SIG_SETMASK, before, NULL);
}
