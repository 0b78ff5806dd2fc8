// Resets the TCP connection of one of this process's queue pairs. Its socket is siw's and has no descriptor, so the
// kernel is asked by sock_diag(7), which needs CAP_NET_ADMIN.
#include "shim.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <unistd.h>

static void describe(const struct sockaddr_storage *end, __be32 address[4], __be16 *port) {
    if (end->ss_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)end;
        address[0] = v4->sin_addr.s_addr;
        *port = v4->sin_port;
    } else {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)end;
        memcpy(address, &v6->sin6_addr, sizeof v6->sin6_addr);
        *port = v6->sin6_port;
    }
}

struct question {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
};

union answer {
    struct {
        struct nlmsghdr header;
        union {
            struct nlmsgerr error;
            struct inet_diag_msg socket;
        };
    };
    char room[1024];
};

// Returns 0 or an error number.
static int ask(int link, struct question *question, union answer *answer) {
    if (send(link, question, sizeof *question, 0) < 0 || recv(link, answer, sizeof *answer, 0) < 0) {
        return errno;
    }
    return answer->header.nlmsg_type == NLMSG_ERROR ? -answer->error.error : 0;
}

void reset_tcp(const struct sockaddr_storage *local, const struct sockaddr_storage *remote) {
    struct question question = {
        .header = {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = local->ss_family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    describe(local, question.body.id.idiag_src, &question.body.id.idiag_sport);
    describe(remote, question.body.id.idiag_dst, &question.body.id.idiag_dport);
    union answer answer = {0};
    int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    int error = link < 0 ? errno : ask(link, &question, &answer);
    // If the connection has just gone, the kernel finds the port's listener. So the socket is checked, and then named
    // by its cookie.
    if (!error && answer.socket.id.idiag_dport == question.body.id.idiag_dport) {
        memcpy(question.body.id.idiag_cookie, answer.socket.id.idiag_cookie, sizeof answer.socket.id.idiag_cookie);
        question.header.nlmsg_type = SOCK_DESTROY;
        question.header.nlmsg_flags |= NLM_F_ACK;
        error = ask(link, &question, &answer);
    }
    if (error && error != ENOENT && error != ESTALE) {
        die("cannot reset a TCP connection", strerror(error));
    }
    close(link);
}
