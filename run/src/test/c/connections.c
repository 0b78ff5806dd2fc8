// The connection manager, with both ends in one process. It runs on each provider.
#include "harness.h"
#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <sys/wait.h>

static struct rdma_event_channel *servers, *clients;

static bool is_iwarp(void) {
    struct ibv_context **list = MADE(rdma_get_devices(NULL));
    bool is = list[0]->device->transport_type == IBV_TRANSPORT_IWARP;
    rdma_free_devices(list);
    return is;
}

static struct sockaddr *at(const char *host, __be16 port) {
    static struct sockaddr_storage storage;
    struct addrinfo *found;
    OK(getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found));
    memcpy(&storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    ((struct sockaddr_in *)&storage)->sin_port = port;
    return (struct sockaddr *)&storage;
}

static bool has_ipv6(void) {
    int probe = socket(AF_INET6, SOCK_DGRAM, 0);
    bool has = bind(probe, at("::1", 0), sizeof(struct sockaddr_in6)) == 0;
    close(probe);
    return has;
}

// Returns a copy of the next event, which must be of a type.
static struct rdma_cm_event expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type) {
    static char data[256];
    struct rdma_cm_event *event, copy;
    CHECK(is_readable(channel->fd, -1));
    OK(rdma_get_cm_event(channel, &event));
    EQUAL(event->event, type);
    copy = *event;
    if (copy.param.conn.private_data_len)
        copy.param.conn.private_data = memcpy(data, copy.param.conn.private_data, copy.param.conn.private_data_len);
    OK(rdma_ack_cm_event(event));
    return copy;
}

static struct rdma_cm_id *new_id(struct rdma_event_channel **channel, enum rdma_port_space space) {
    struct rdma_cm_id *id;
    *channel = *channel ?: MADE(rdma_create_event_channel());
    OK(rdma_create_id(*channel, &id, channel, space));
    return id;
}

static struct rdma_cm_id *listen_on(const char *host, enum rdma_port_space space) {
    struct rdma_cm_id *id = new_id(&servers, space);
    OK(rdma_bind_addr(id, at(host, 0)) || rdma_listen(id, 1));
    CHECK(rdma_get_src_port(id) != 0);
    return id;
}

static struct rdma_cm_id *route_to(const char *host, __be16 port, enum rdma_port_space space) {
    struct rdma_cm_id *id = new_id(&clients, space);
    OK(rdma_resolve_addr(id, NULL, at(host, port), 1000));
    expect(clients, RDMA_CM_EVENT_ADDR_RESOLVED);
    OK(rdma_resolve_route(id, 1000));
    expect(clients, RDMA_CM_EVENT_ROUTE_RESOLVED);
    return id;
}

static struct rdma_cm_id *with_qp(struct rdma_cm_id *id) {
    OK(rdma_create_qp(id, NULL, &(struct ibv_qp_init_attr){.cap = {4, 4, 1, 1, 16}, .qp_type = id->qp_type}));
    return id;
}

// Destroys IDs up to a null, and the channels.
static void finish(struct rdma_cm_id **ids) {
    for (; *ids; ids++)
        rdma_destroy_ep(*ids);
    for (struct rdma_event_channel **each = &servers; each; each = each == &servers ? &clients : NULL) {
        if (*each)
            rdma_destroy_event_channel(*each);
        *each = NULL;
    }
}
#define FINISH(...) finish((struct rdma_cm_id *[]){__VA_ARGS__, NULL})

static struct ibv_mr *await_text(struct rdma_cm_id *id) {
    static char text[64];
    struct ibv_mr *mr = MADE(rdma_reg_msgs(id, memset(text, 0, sizeof text), sizeof text));
    OK(rdma_post_recv(id, NULL, text, sizeof text, mr));
    return mr;
}

static void check_text(struct rdma_cm_id *id, struct ibv_mr *mr, size_t offset) {
    struct ibv_wc wc;
    CHECK(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
    OK(strcmp((char *)mr->addr + offset, "hello") || rdma_dereg_mr(mr));
}

static void converse(const char *bound, const char *called) {
    struct rdma_cm_id *listener = listen_on(bound, RDMA_PS_TCP);
    struct rdma_cm_id *client = with_qp(route_to(called, rdma_get_src_port(listener), RDMA_PS_TCP));
    struct ibv_mr *mr = await_text(client);
    OK(rdma_connect(client, &(struct rdma_conn_param){"ask", 4, 3, 5, .retry_count = 6, .rnr_retry_count = 7}));

    struct rdma_cm_event event = expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST);
    struct rdma_cm_id *server = with_qp(event.id);
    CHECK(event.listen_id == listener && server->context == &servers && server->verbs == client->verbs);
    OK(strcmp(event.param.conn.private_data, "ask"));
    CHECK(event.param.conn.responder_resources == 5 && event.param.conn.initiator_depth == 3);
    CHECK(is_iwarp() || (event.param.conn.rnr_retry_count == 7 && event.param.conn.qp_num == client->qp->qp_num));
    event.param.conn.private_data = "yes";
    event.param.conn.private_data_len = 4;
    OK(rdma_accept(server, &event.param.conn));
    // The server may speak before it has heard that the connection stands.
    static char greeting[6];
    OK(rdma_post_send(server, NULL, strcpy(greeting, "hello"), 6, NULL, IBV_SEND_INLINE));
    memset(greeting, 0, sizeof greeting);

    OK(strcmp(expect(clients, RDMA_CM_EVENT_ESTABLISHED).param.conn.private_data, "yes"));
    expect(servers, RDMA_CM_EVENT_ESTABLISHED);
    check_text(client, mr, 0);
    OK(memcmp(rdma_get_local_addr(server), rdma_get_peer_addr(client), sizeof(struct sockaddr_in)));
    OK(memcmp(rdma_get_peer_addr(server), rdma_get_local_addr(client), sizeof(struct sockaddr_in)));
    struct ibv_qp_attr attr;
    OK(ibv_query_qp(client->qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}));
    CHECK(attr.qp_state == IBV_QPS_RTS && attr.max_rd_atomic == 5 && attr.max_dest_rd_atomic == 3);

    OK(rdma_disconnect(client));
    expect(clients, RDMA_CM_EVENT_DISCONNECTED);
    expect(servers, RDMA_CM_EVENT_DISCONNECTED);
    OK(rdma_disconnect(server));
    FINISH(client, server, listener);
}

CASE(a_connection_carries_private_data_messages_and_its_end) {
    converse("127.0.0.1", "127.0.0.1");
    converse("0.0.0.0", "127.0.0.1");
    if (has_ipv6())
        converse("::1", "::1");
}

// Accepts an iWARP client that promises a ready-to-receive message and never sends it, and fills the send queue.
static struct rdma_cm_id *post_to_silent_client(struct rdma_cm_id *listener, int client) {
    static const char request[] = "MPA ID Req Frame\x50\x02\x00\x04\x80\x10\x80\x10";
    OK(connect(client, at("127.0.0.1", rdma_get_src_port(listener)), sizeof(struct sockaddr_in)));
    EQUAL(write(client, request, sizeof request - 1), sizeof request - 1);
    struct rdma_cm_id *server = with_qp(expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST).id);
    OK(rdma_accept(server, NULL));
    for (uintptr_t id = 0; id < 4; id++)
        OK(rdma_post_send(server, (void *)id, "hello", 6, NULL, IBV_SEND_INLINE | IBV_SEND_SIGNALED));
    CHECK(!is_readable(servers->fd, 0));
    return server;
}

CASE(sends_are_queued_while_an_accepted_client_is_silent) {
    if (!is_iwarp())
        return;
    struct rdma_cm_id *listener = listen_on("127.0.0.1", RDMA_PS_TCP);
    int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
    struct rdma_cm_id *flushed = post_to_silent_client(listener, first);
    struct rdma_cm_id *destroyed = post_to_silent_client(listener, second);

    OK(close(first));
    for (uintptr_t id = 0; id < 4; id++) {
        struct ibv_wc wc;
        CHECK(rdma_get_send_comp(flushed, &wc) == 1 && wc.status == IBV_WC_WR_FLUSH_ERR && wc.wr_id == id);
    }
    FINISH(flushed, destroyed, listener);
    OK(close(second));
}

CASE(a_refusal_and_a_rejection_are_told_apart) {
    struct rdma_cm_id *listener = listen_on("127.0.0.1", RDMA_PS_TCP);
    __be16 port = rdma_get_src_port(listener);
    struct rdma_cm_id *rejected = with_qp(route_to("127.0.0.1", port, RDMA_PS_TCP));
    OK(rdma_connect(rejected, NULL));
    struct rdma_cm_id *server = expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    OK(rdma_reject(server, "busy", 5));
    struct rdma_cm_event event = expect(clients, RDMA_CM_EVENT_REJECTED);
    EQUAL(event.status, is_iwarp() ? -ECONNREFUSED : 28);
    OK(strcmp(event.param.conn.private_data, "busy") || rdma_destroy_id(listener));

    struct rdma_cm_id *refused = with_qp(route_to("127.0.0.1", port, RDMA_PS_TCP));
    OK(rdma_connect(refused, NULL));
    EQUAL(expect(clients, RDMA_CM_EVENT_REJECTED).status, is_iwarp() ? -ECONNREFUSED : 8);
    FINISH(rejected, refused, server);
}

CASE(a_request_outlives_its_listener_once_the_program_has_it) {
    struct rdma_cm_id *listener = listen_on("127.0.0.1", RDMA_PS_TCP);
    __be16 port = rdma_get_src_port(listener);
    struct rdma_cm_id *client = with_qp(route_to("127.0.0.1", port, RDMA_PS_TCP));
    struct rdma_cm_id *unseen = with_qp(route_to("127.0.0.1", port, RDMA_PS_TCP));
    OK(rdma_connect(client, NULL));
    struct rdma_cm_id *server = with_qp(expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST).id);
    OK(rdma_connect(unseen, NULL));
    CHECK(is_readable(servers->fd, -1));
    OK(rdma_destroy_id(listener));
    CHECK(expect(clients, RDMA_CM_EVENT_REJECTED).id == unseen);
    OK(rdma_accept(server, NULL));
    expect(clients, RDMA_CM_EVENT_ESTABLISHED);
    expect(servers, RDMA_CM_EVENT_ESTABLISHED);
    listener = new_id(&servers, RDMA_PS_TCP);
    OK(rdma_bind_addr(listener, at("127.0.0.1", port)));
    FINISH(client, unseen, server, listener);
}

CASE(a_port_is_one_ids_on_the_whole_host) {
    struct rdma_cm_id *first = listen_on("127.0.0.1", RDMA_PS_TCP), *second = new_id(&servers, RDMA_PS_TCP);
    __be16 port = rdma_get_src_port(first);
    FAILS(rdma_bind_addr(second, at("127.0.0.1", port)) == -1, EADDRINUSE);
    FAILS(rdma_bind_addr(second, at("0.0.0.0", port)) == -1, EADDRINUSE);
    FAILS(rdma_bind_addr(second, at("192.0.2.99", port)) == -1, EADDRNOTAVAIL);
    OK(rdma_bind_addr(second, at("127.0.0.2", port)) || rdma_listen(second, 1));
    struct rdma_cm_id *client = with_qp(route_to("127.0.0.2", port, RDMA_PS_TCP));
    OK(rdma_connect(client, NULL));
    struct rdma_cm_event event = expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST);
    CHECK(event.listen_id == second);
    // An ID that is destroyed undecided rejects.
    OK(rdma_destroy_id(event.id));
    expect(clients, RDMA_CM_EVENT_REJECTED);
    FINISH(first, second, client);
}

CASE(events_move_with_their_id_and_end_with_it) {
    struct rdma_cm_id *moved = new_id(&servers, RDMA_PS_TCP), *dropped = new_id(&clients, RDMA_PS_TCP);
    OK(fcntl(servers->fd, F_SETFL, O_NONBLOCK));
    OK(rdma_resolve_addr(dropped, NULL, at("127.0.0.1", 1), 0) ||
       rdma_resolve_addr(moved, NULL, at("127.0.0.1", 1), 0));
    OK(rdma_migrate_id(moved, clients) || rdma_destroy_id(dropped));
    FAILS(rdma_get_cm_event(servers, &(struct rdma_cm_event *){0}) == -1, EAGAIN);
    CHECK(expect(clients, RDMA_CM_EVENT_ADDR_RESOLVED).id == moved && !is_readable(clients->fd, 0));
    FINISH(moved);
}

CASE(calls_out_of_turn_are_errors) {
    struct rdma_cm_id *id = new_id(&clients, RDMA_PS_TCP);
    FAILS(rdma_connect(id, NULL) == -1, EINVAL);
    FAILS(rdma_accept(id, NULL) == -1, EINVAL);
    FAILS(rdma_resolve_route(id, 0) == -1, EINVAL);
    FAILS(rdma_disconnect(id) == -1, EINVAL);
    FAILS(rdma_create_qp(id, NULL, &(struct ibv_qp_init_attr){0}) == -1, EINVAL);
    FAILS(rdma_bind_addr(id, &(struct sockaddr){.sa_family = AF_UNIX}) == -1, EAFNOSUPPORT);
    FAILS(rdma_set_local_ece(id, &(struct ibv_ece){0}) == -1, EOPNOTSUPP);
    struct rdma_cm_id *routed = with_qp(route_to("127.0.0.1", 1, RDMA_PS_TCP));
    FAILS(rdma_connect(routed, &(struct rdma_conn_param){.private_data = (char[255]){0}, 255}) == -1, EINVAL);
    FAILS(rdma_connect(routed, &(struct rdma_conn_param){.initiator_depth = 200}) == -1, EINVAL);
    FINISH(id, routed);
}

static void *serve_synchronously(void *listener) {
    struct rdma_cm_id *id;
    OK(rdma_get_request(listener, &id));
    struct ibv_mr *mr = await_text(id);
    OK(rdma_accept(id, NULL));
    check_text(id, mr, 0);
    OK(rdma_disconnect(id));
    rdma_destroy_ep(id);
    return NULL;
}

CASE(endpoints_are_synchronous) {
    struct rdma_addrinfo *info;
    struct rdma_cm_id *listener, *client;
    struct ibv_qp_init_attr shape = {.cap = {1, 1, 1, 1, 16}, .sq_sig_all = true};
    OK(rdma_getaddrinfo("127.0.0.1", "0", &(struct rdma_addrinfo){.ai_flags = RAI_PASSIVE}, &info));
    OK(rdma_create_ep(&listener, info, NULL, &shape) || rdma_listen(listener, 0));
    rdma_freeaddrinfo(info);
    pthread_t server;
    OK(pthread_create(&server, NULL, serve_synchronously, listener));
    char port[8];
    sprintf(port, "%d", ntohs(rdma_get_src_port(listener)));
    OK(rdma_getaddrinfo("127.0.0.1", port, NULL, &info) || rdma_create_ep(&client, info, NULL, &shape));
    OK(rdma_connect(client, NULL) || rdma_post_send(client, NULL, "hello", 6, NULL, IBV_SEND_INLINE));
    OK(pthread_join(server, NULL) || rdma_disconnect(client));
    rdma_destroy_ep(client);
    rdma_destroy_ep(listener);
    OK(rdma_create_ep(&client, info, NULL, &shape));
    FAILS(rdma_connect(client, NULL) == -1, ECONNREFUSED);
    rdma_freeaddrinfo(info);
    FINISH(client);
}

static void step(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state from, enum ibv_qp_state to) {
    for (int state = from, mask; state <= (int)to; state++) {
        struct ibv_qp_attr attr = {.qp_state = state};
        OK(rdma_init_qp_attr(id, &attr, &mask) || ibv_modify_qp(qp, &attr, mask));
    }
}

CASE(a_program_may_bring_its_own_queue_pairs) {
    if (is_iwarp())
        return;
    struct rdma_cm_id *listener = listen_on("127.0.0.1", RDMA_PS_TCP);
    struct rdma_cm_id *client = route_to("127.0.0.1", rdma_get_src_port(listener), RDMA_PS_TCP);
    struct end a = open_end(client->verbs), b = open_end(client->verbs);
    struct ibv_qp_init_attr shapes[] = {shape_of(&a, IBV_QPT_RC), shape_of(&b, IBV_QPT_RC)};
    a.qp = MADE(ibv_create_qp(a.pd, &shapes[0]));
    b.qp = MADE(ibv_create_qp(b.pd, &shapes[1]));
    OK(rdma_connect(client, &(struct rdma_conn_param){.qp_num = a.qp->qp_num, .retry_count = 7}));
    struct rdma_cm_id *server = expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    step(server, b.qp, IBV_QPS_INIT, IBV_QPS_RTS);
    OK(rdma_accept(server, &(struct rdma_conn_param){.qp_num = b.qp->qp_num}));
    EQUAL(expect(clients, RDMA_CM_EVENT_CONNECT_RESPONSE).param.conn.qp_num, b.qp->qp_num);
    step(client, a.qp, IBV_QPS_INIT, IBV_QPS_RTS);
    OK(rdma_establish(client));
    expect(servers, RDMA_CM_EVENT_ESTABLISHED);
    a.bytes[0] = 'x';
    OK(post(&a, rdma(IBV_WR_RDMA_WRITE, &b, 0), element(&a, 0, 1)));
    COMPLETES(a, IBV_WC_SUCCESS);
    EQUAL(b.bytes[0], 'x');
    close_end(&a);
    expect(servers, RDMA_CM_EVENT_DISCONNECTED);
    expect(servers, RDMA_CM_EVENT_TIMEWAIT_EXIT);
    close_end(&b);
    FINISH(client, server, listener);
}

static void send_datagram(struct rdma_cm_id *from, struct rdma_ud_param to) {
    struct ibv_ah *ah = MADE(ibv_create_ah(from->pd, &to.ah_attr));
    struct ibv_wc wc;
    EQUAL(to.qkey, RDMA_UDP_QKEY);
    OK(rdma_post_ud_send(from, NULL, "hello", 6, NULL, IBV_SEND_INLINE | IBV_SEND_SIGNALED, ah, to.qp_num));
    CHECK(rdma_get_send_comp(from, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
    OK(ibv_destroy_ah(ah));
}

CASE(datagram_services_and_groups_work_in_both_families) {
    const char *hosts[] = {"127.0.0.1", "::1"}, *groups[] = {"233.252.0.9", "ff0e::db8:0:9"};
    for (int family = 0; family < (has_ipv6() ? 2 : 1) && !is_iwarp(); family++) {
        struct rdma_cm_id *listener = listen_on(hosts[family], RDMA_PS_UDP);
        struct rdma_cm_id *client = with_qp(route_to(hosts[family], rdma_get_src_port(listener), RDMA_PS_UDP));
        OK(rdma_connect(client, NULL));
        struct rdma_cm_id *server = with_qp(expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST).id);
        struct ibv_mr *mr = await_text(server);
        OK(rdma_accept(server, NULL));
        send_datagram(client, expect(clients, RDMA_CM_EVENT_ESTABLISHED).param.ud);
        check_text(server, mr, sizeof(struct ibv_grh));

        struct rdma_cm_id *member = new_id(&servers, RDMA_PS_UDP);
        OK(rdma_bind_addr(member, at(hosts[family], 0)) || rdma_join_multicast(member, at(groups[family], 0), hosts));
        mr = await_text(with_qp(member));
        struct rdma_ud_param group = expect(servers, RDMA_CM_EVENT_MULTICAST_JOIN).param.ud;
        CHECK(group.private_data == hosts);
        send_datagram(client, group);
        check_text(member, mr, sizeof(struct ibv_grh));
        OK(rdma_leave_multicast(member, at(groups[family], 0)));
        FINISH(client, server, member, listener);
    }
}

// The child, which the next case starts, connects and then exits without a word.
CASE(connects_to_the_port_in_the_environment) {
    if (!getenv("PARENTS_PORT"))
        return;
    __be16 port = (__be16)atoi(getenv("PARENTS_PORT"));
    FAILS(rdma_bind_addr(new_id(&servers, RDMA_PS_TCP), at("0.0.0.0", port)) == -1, EADDRINUSE);
    OK(rdma_connect(with_qp(route_to("127.0.0.1", port, RDMA_PS_TCP)), NULL));
    expect(clients, RDMA_CM_EVENT_ESTABLISHED);
}

CASE(another_process_finds_the_port_and_disconnects_as_it_exits) {
    struct rdma_cm_id *listener = listen_on("127.0.0.1", RDMA_PS_TCP);
    char command[128];
    sprintf(command, "PARENTS_PORT=%d /proc/%d/exe connects_to_the_port_in_the_environment >/dev/null 2>&1",
            rdma_get_src_port(listener), getpid());
    FILE *child = MADE(popen(command, "w"));
    struct rdma_cm_id *server = with_qp(expect(servers, RDMA_CM_EVENT_CONNECT_REQUEST).id);
    OK(rdma_accept(server, NULL));
    expect(servers, RDMA_CM_EVENT_ESTABLISHED);
    expect(servers, RDMA_CM_EVENT_DISCONNECTED);
    OK(pclose(child));
    FINISH(server, listener);
}
