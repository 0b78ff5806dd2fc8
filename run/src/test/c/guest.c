// What a program keeps although a JVM runs inside it. Each case needs a process of its own.
#include "harness.h"
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>

static int *volatile nowhere;

static bool has_jvm(void) {
    FILE *maps = MADE(fopen("/proc/self/maps", "r"));
    char line[4096];
    bool is_found = false;
    while (fgets(line, sizeof line, maps))
        is_found |= strstr(line, "libjvm") != NULL;
    fclose(maps);
    return is_found;
}

static void await_success(pid_t child) {
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    OK(status);
}

CASE(queries_start_no_jvm) {
    struct ibv_context *context = open_device();
    struct ibv_port_attr port;
    OK(ibv_query_device(context, &(struct ibv_device_attr){0}) || ibv_query_port(context, 1, &port));
    CHECK(port.state == IBV_PORT_ACTIVE && port.link_layer == IBV_LINK_LAYER_ETHERNET);
    EQUAL(address_of(context).grh.dgid.raw[12], 127);
    CHECK(!has_jvm());
    exchange();
    CHECK(has_jvm());
}

CASE(a_child_that_is_forked_early_has_a_device_of_its_own) {
    struct ibv_context *context = open_device();
    union ibv_gid parents = address_of(context).grh.dgid;
    pid_t child = fork();
    exchange();
    if (child == 0)
        exit(address_of(context).grh.dgid.global.interface_id == parents.global.interface_id);
    await_success(child);
}

// An address follows from the process ID, and the JDK cannot bind one that ends in 255.
CASE(every_process_id_gives_a_usable_address) {
    for (pid_t child = 0; child % 256 != 255; await_success(child)) {
        child = fork();
        if (child == 0) {
            struct ibv_context *context = MADE(ibv_open_device(MADE(ibv_get_device_list(NULL))[0]));
            union ibv_gid gid;
            OK(ibv_query_gid(context, 1, 0, &gid));
            _exit(gid.raw[15] == 255);
        }
    }
}

CASE(a_child_that_is_forked_late_gets_errors) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    pid_t child = fork();
    if (child == 0) {
        FAILS(!ibv_alloc_pd(a.context), ENODEV);
        EQUAL(post(&a, SEND, element(&a, 0, 1)), ENODEV);
        FAILS(ibv_get_cq_event(a.channel, &a.cq, &(void *){0}) == -1, ENODEV);
        exit(0);
    }
    await_success(child);
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 1)));
    COMPLETES(a, IBV_WC_SUCCESS);
    OK(system("exec /proc/$PPID/exe queries_start_no_jvm >/dev/null"));
    close_pair(&a, &b);
}

static sigjmp_buf recovery;
static volatile sig_atomic_t faults;

static void recover(int number) {
    faults++;
    siglongjmp(recovery, 1);
}

// The JVM's own faults, of null checks and safepoints, must not reach the handler.
CASE(handlers_get_the_programs_faults_alone) {
    struct sigaction action = {.sa_handler = recover, .sa_flags = SA_ONSTACK};
    static char alternate[1 << 16];
    OK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    OK(sigaction(SIGSEGV, &action, NULL));
    for (volatile int round = 1; round <= 2; round++) {
        for (int i = 0; i < 30; i++)
            exchange();
        if (!sigsetjmp(recovery, true))
            *nowhere = 1;
        EQUAL(faults, round);
        CHECK(signal(SIGSEGV, recover) == recover);
    }
}

// Python's subprocess does this, in a child that shares the parent's memory.
CASE(a_child_of_vfork_resets_only_its_own_handlers) {
    exchange();
    signal(SIGSEGV, recover);
    pid_t child = vfork();
    if (child == 0)
        _exit(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL));
    await_success(child);
    CHECK(signal(SIGSEGV, SIG_DFL) == recover);
}

CASE(other_signals_stay_as_they_were) {
    struct sigaction before[NSIG], after;
    sigset_t all, mask;
    for (int number = 1; number < SIGRTMIN - 2; number++)
        OK(sigaction(number, NULL, &before[number]));
    exchange();
    for (int number = 1; number < SIGRTMIN - 2; number++)
        CHECK(sigaction(number, NULL, &after) == 0 && after.sa_handler == before[number].sa_handler);
    // Any thread of the JVM that did not block it would take the signal, and end the process.
    sigfillset(&all);
    OK(sigprocmask(SIG_BLOCK, &all, NULL));
    exchange();
    OK(kill(getpid(), SIGUSR2));
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    EQUAL(sigwaitinfo(&mask, NULL), SIGUSR2);
}

static void ignore(int number) {
}

CASE(a_signal_interrupts_the_wait_for_an_event) {
    struct end a = open_end(NULL);
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL));
    ualarm(1000, 1000);
    FAILS(ibv_get_cq_event(a.channel, &a.cq, &(void *){0}) == -1, EINTR);
    ualarm(0, 0);
    close_end(&a);
}

static void *exchange_on_thread(void *unused) {
    exchange();
    return NULL;
}

CASE(small_stacks_and_coroutines_work) {
    pthread_attr_t attr;
    pthread_t thread;
    OK(pthread_attr_init(&attr) || pthread_attr_setstacksize(&attr, (size_t)PTHREAD_STACK_MIN));
    for (int i = 0; i < 3; i++)
        OK(pthread_create(&thread, &attr, exchange_on_thread, NULL) || pthread_join(thread, NULL));
    static char stack[16384];
    ucontext_t caller, coroutine;
    OK(getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, exchange, 0);
    OK(swapcontext(&caller, &coroutine));
}

CASE(the_locale_and_the_limits_stay) {
    struct rlimit limit;
    OK(setenv("LC_ALL", "C.UTF-8", true) || getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = 200;
    OK(setrlimit(RLIMIT_NOFILE, &limit));
    exchange();
    OK(strcmp(setlocale(LC_ALL, NULL), "C") || getrlimit(RLIMIT_NOFILE, &limit));
    EQUAL(limit.rlim_cur, 200);
}

// Each arena of malloc reserves addresses too, and their number depends on the machine.
CASE(the_jvm_fits_a_limit_on_addresses) {
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){3UL << 30, 3UL << 30}));
    CHECK(mallopt(M_ARENA_MAX, 1));
    exchange();
}

static void *await_event(void *end) {
    ibv_get_cq_event(((struct end *)end)->channel, &(struct ibv_cq *){0}, &(void *){0});
    return NULL;
}

CASE(a_waiting_thread_can_be_cancelled) {
    struct end a = open_end(NULL);
    pthread_t thread;
    void *result;
    OK(pthread_create(&thread, NULL, await_event, &a) || pthread_cancel(thread) || pthread_join(thread, &result));
    CHECK(result == PTHREAD_CANCELED);
    close_end(&a);
}

static bool exchanges_at_exit;

static void exchange_at_exit(int status, void *unused) {
    exchange();
}

// The handler runs after the destructors of all libraries. So may one of a library that uses dlopen for libibverbs.
__attribute__((destructor)) static void on_unload(void) {
    if (exchanges_at_exit)
        OK(on_exit(exchange_at_exit, NULL));
}

CASE(the_device_outlasts_every_destructor) {
    exchange();
    exchanges_at_exit = true;
}

// Connects to the process at the other end of a socket, and returns when both have receives posted.
static struct end meet(int socket) {
    struct end end = open_end(NULL);
    struct ibv_qp_init_attr shape = shape_of(&end, IBV_QPT_RC);
    end.qp = MADE(ibv_create_qp(end.pd, &shape));
    struct {
        struct ibv_ah_attr address;
        uint32_t number;
    } name = {address_of(end.context), end.qp->qp_num};
    EQUAL(write(socket, &name, sizeof name), sizeof name);
    EQUAL(read(socket, &name, sizeof name), sizeof name);
    connect_at(end.qp, name.address, name.number);
    for (int i = 0; i < 2; i++)
        OK(post_receive(&end, 0, element(&end, 0, 8)));
    EQUAL(write(socket, "", 1), 1);
    EQUAL(read(socket, &name, 1), 1);
    return end;
}

// After many prompt answers, the device delays the ACK of the next message.
CASE(a_process_that_skips_exit_has_acknowledged_its_last_message) {
    enum { ROUNDS = 3000 };
    int sockets[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    pid_t child = fork();
    struct end end = meet(sockets[child == 0]);
    for (int round = 0; round < ROUNDS; round++) {
        if (child == 0)
            COMPLETES(end, IBV_WC_SUCCESS);
        OK(post(&end, SEND, element(&end, 8, 8)));
        COMPLETES(end, IBV_WC_SUCCESS);
        if (child != 0)
            COMPLETES(end, IBV_WC_SUCCESS);
        OK(post_receive(&end, 0, element(&end, 0, 8)));
    }
    if (child == 0) {
        COMPLETES(end, IBV_WC_SUCCESS);
        _exit(0);
    }
    OK(post(&end, SEND, element(&end, 8, 8)));
    COMPLETES(end, IBV_WC_SUCCESS);
    await_success(child);
}

// The test judges how each of these ends.

CASE(exits_with_7_and_copies_its_input) {
    exchange();
    for (int c; (c = getchar()) != EOF;)
        putchar(c);
    exit(7);
}

CASE(crashes) {
    exchange();
    OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
    *nowhere = 1;
}

CASE(is_terminated) {
    exchange();
    kill(getpid(), SIGTERM);
    pause();
}

CASE(writes_to_a_closed_pipe) {
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    exchange();
    OK(pipe(ends) || close(ends[0]));
    CHECK(write(ends[1], "x", 1) < 0);
}

static void *outlive_main(void *main) {
    OK(pthread_join(*(pthread_t *)main, NULL));
    exchange();
    return NULL;
}

// The process must end with the program's last thread, although the JVM's are still there.
CASE(leaves_main_by_pthread_exit) {
    static pthread_t main, other;
    main = pthread_self();
    exchange();
    OK(pthread_create(&other, NULL, outlive_main, &main));
    pthread_exit(NULL);
}

static void *leak(void *unused) {
    exchange();
    CHECK(malloc(1234));
    return NULL;
}

// No pointer to them is left on a stack, since the thread has ended.
CASE(leaks_1234_bytes) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, leak, NULL) || pthread_join(thread, NULL));
}
