// Two modules disagree on a structure, so one follows a socket address as a pointer.
#include "ends.h"
#include <arpa/inet.h>

struct new_transport {
    struct sockaddr_in peer;
    struct ibv_sge *list;
};

struct old_transport {
    struct ibv_sge *list;
};

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    struct ibv_sge sge = element(&a, 0, 8);
    union {
        struct new_transport new;
        struct old_transport old;
    } transport = {.new = {{AF_INET, htons(20049), {inet_addr("192.0.2.1")}, {0}}, &sge}};
    struct ibv_send_wr write = rdma(IBV_WR_RDMA_WRITE, &b, 0), *bad;
    write.sg_list = IS_CORRECTED ? transport.new.list : transport.old.list;
    write.num_sge = 1;
    OK(ibv_post_send(a.qp, &write, &bad));
    close_pair(&a, &b);
}
