// The process's IP address, which is its GID. A RoCE device needs one to itself, since all use one UDP port.
// Without --bind it is on loopback. Thread-safe.
#include "library.h"
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

// 127.64.0.0/10 has an address for each process ID.
#define FIRST_ADDRESS 0x7F400000
#define ADDRESSES (1 << 22)
#define ATTEMPTS 4096

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static union ibv_gid own;
static bool is_known;
static int reservation = -1;
static int mtu = 4096;
static unsigned interface = 1;

static void set_ipv4(uint32_t in_network_order) {
    own = (union ibv_gid){.raw = {[10] = 0xFF, [11] = 0xFF}};
    memcpy(&own.raw[12], &in_network_order, sizeof in_network_order);
    is_known = true;
}

// Containers can share a network and have the same process IDs. An abstract socket's name is unique in the network,
// whoever the user, and ends with the process.
static int reserve_address(void) {
    reservation = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (reservation < 0)
        return errno;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint32_t address = FIRST_ADDRESS + (uint32_t)(getpid() + attempt * 1021) % (ADDRESSES - 1);
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "verbena-run-%08x", address);
        // The JDK refuses to bind a loopback address that ends in 255.
        if ((address & 0xFF) != 0xFF && bind(reservation, (struct sockaddr *)&name, sizeof name) == 0) {
            set_ipv4(htonl(address));
            return 0;
        }
    }
    int error = errno;
    close(reservation);
    reservation = -1;
    return error;
}

int find_gid(union ibv_gid *gid) {
    pthread_mutex_lock(&lock);
    int error = is_known ? 0 : reserve_address();
    *gid = own;
    pthread_mutex_unlock(&lock);
    return error;
}

enum ibv_mtu active_mtu(void) {
    return (enum ibv_mtu)__builtin_ctz((unsigned)mtu / 128);
}

unsigned interface_index(void) {
    return interface;
}

// A child gets an address of its own.
static void on_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (reservation >= 0) {
        close(reservation);
        reservation = -1;
        is_known = false;
    }
}

__attribute__((constructor(102))) static void read_settings(void) {
    const char *address = settings.address;
    uint32_t ipv4;
    if (address && inet_pton(AF_INET, address, &ipv4) == 1)
        set_ipv4(ipv4);
    else if (address)
        is_known = inet_pton(AF_INET6, address, own.raw) == 1;
    if (settings.link)
        sscanf(settings.link, "%u %d", &interface, &mtu);
    pthread_atfork(NULL, NULL, on_fork);
}
