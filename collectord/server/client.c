#include "collectord/server/client.h"

#include "collectord/base/clock.h"
#include "collectord/server/control.h"
#include "common/units.h"

#include <poll.h>
#include <unistd.h>

/* Few, so that each of many busy clients is read well before it stops waiting and drops events. */
enum { FRAMES_PER_CALLBACK = 4 };
#define FIRST_FRAME_TIMEOUT_NS (10 * NS_PER_SECOND)

struct client {
    uv_poll_t poll;
    struct client_set *set;
    struct connection connection;
    uint64_t connected_ns;
    bool has_pending_reply;
    struct pending_reply pending_reply;
};

static void free_client(uv_handle_t *poll)
{
    g_free(poll->data);
}

/* The struct stays valid until the loop runs again. */
static void close_client(struct client *client)
{
    if (!g_hash_table_remove(client->set->clients, client))
        return;
    g_hash_table_remove(client->set->suspended_clients, client);
    connection_shut_down(&client->connection);
    uv_close((uv_handle_t *)&client->poll, free_client);
    close(client->connection.socket);
}

static bool is_awaiting_first_frame(const struct client *client)
{
    return !client->connection.process && !client->connection.is_shut_down &&
           !client->has_pending_reply;
}

static void handle_first_frame(struct client *client)
{
    struct connection *connection = &client->connection;
    g_auto(ReceivedFrame) received = connection_receive(connection);
    const Instr__Frame *frame = received.frame;
    if (!frame)
        return;
    if (frame->body_case == INSTR__FRAME__BODY_HELLO) {
        connection_accept_hello(connection, frame->hello, received.descriptor);
    } else if (frame->body_case == INSTR__FRAME__BODY_REQUEST) {
        client->set->on_request(client->set->context);
        client->has_pending_reply =
            control_execute_request(connection, frame->request, &client->pending_reply);
        if (!client->has_pending_reply)
            connection_shut_down(connection);
    } else {
        g_autofree char *cause = g_strdup_printf(
            "the first frame has body %d, expected a Hello or a Request", frame->body_case);
        connection_reject(connection, cause);
    }
}

static bool is_blocked(const struct client *client)
{
    return client->has_pending_reply || connection_is_throttled(&client->connection);
}

static void read_frames(struct client *client, bool reads_all)
{
    struct connection *connection = &client->connection;
    if (is_awaiting_first_frame(client))
        handle_first_frame(client);
    if (connection->process && reads_all)
        connection_drain(connection);
    for (int i = 0; !reads_all && connection->process && i < FRAMES_PER_CALLBACK; i++)
        if (connection_is_throttled(connection) || !connection_handle_frame(connection))
            break;
    if (client->has_pending_reply && control_try_reply(connection, &client->pending_reply))
        connection_shut_down(connection);
    if (connection->is_shut_down) {
        close_client(client);
    } else if (is_blocked(client)) {
        uv_poll_stop(&client->poll);
        g_hash_table_add(client->set->suspended_clients, client);
    }
}

static void on_readable(uv_poll_t *poll, int status, int)
{
    /* After an error, libuv no longer watches the socket. */
    read_frames(poll->data, status < 0);
    if (status < 0)
        close_client(poll->data);
}

void clients_add(struct client_set *set, int socket)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){.poll.data = client, .set = set, .connected_ns = get_monotonic_ns()};
    connection_init(&client->connection, set->collector, socket);
    uv_poll_init(set->loop, &client->poll, socket);
    uv_poll_start(&client->poll, UV_READABLE, on_readable);
    g_hash_table_add(set->clients, client);
    handle_first_frame(client);
    /* A request that follows must see the end of a process that has already exited. */
    bool has_hung_up = poll(&(struct pollfd){.fd = socket}, 1, 0) > 0;
    read_frames(client, has_hung_up && !is_blocked(client));
}

bool clients_resume(struct client_set *set)
{
    g_autoptr(GList) clients = g_hash_table_get_keys(set->suspended_clients);
    for (const GList *link = clients; link; link = link->next) {
        struct client *client = link->data;
        if (client->has_pending_reply) {
            read_frames(client, false);
        } else if (!is_blocked(client)) {
            g_hash_table_remove(set->suspended_clients, client);
            uv_poll_start(&client->poll, UV_READABLE, on_readable);
        }
    }
    return g_hash_table_size(set->suspended_clients);
}

void clients_drain(struct client_set *set)
{
    g_autoptr(GList) clients = g_hash_table_get_keys(set->clients);
    for (const GList *link = clients; link; link = link->next)
        read_frames(link->data, true);
}

void clients_close(struct client_set *set)
{
    g_autoptr(GList) clients = g_hash_table_get_keys(set->clients);
    for (const GList *link = clients; link; link = link->next)
        close_client(link->data);
}

void clients_reject_silent(struct client_set *set)
{
    g_autoptr(GList) clients = g_hash_table_get_keys(set->clients);
    for (const GList *link = clients; link; link = link->next) {
        struct client *client = link->data;
        if (!is_awaiting_first_frame(client) ||
            get_monotonic_ns() - client->connected_ns < FIRST_FRAME_TIMEOUT_NS)
            continue;
        read_frames(client, true); /* instrd itself may have been stopped meanwhile */
        if (is_awaiting_first_frame(client))
            connection_reject(&client->connection, "no frame arrived within 10 s of connecting");
    }
}

bool clients_have_pending_hello(const struct client_set *set, int listener)
{
    g_autoptr(GArray) sockets = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    struct pollfd socket = {.fd = listener, .events = POLLIN};
    g_array_append_val(sockets, socket);
    GHashTableIter clients;
    g_hash_table_iter_init(&clients, set->clients);
    for (struct client *client; g_hash_table_iter_next(&clients, (void **)&client, NULL);) {
        socket.fd = client->connection.socket;
        if (is_awaiting_first_frame(client))
            g_array_append_val(sockets, socket);
    }
    return poll((struct pollfd *)sockets->data, sockets->len, 0) > 0;
}
