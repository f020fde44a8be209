#include "collectord/server/server.h"

#include "collectord/base/log.h"
#include "collectord/server/client.h"
#include "collectord/session/notice_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { TICK_MS = 500, REAP_DELAY_MS = 5, RESULT_DELAY_MS = 2, MAX_DEFERRED_REAPS = 20 };
enum { MAX_DRAIN_ROUNDS = 100 };

struct server {
    uv_loop_t loop;
    struct collector *collector;
    struct client_set clients;
    int listener;
    uv_poll_t listener_poll;
    uv_timer_t tick_timer, reap_timer;
    uv_timer_t work_timer; /* only limits how long the loop waits */
    uv_prepare_t prepare;
    uint32_t deferred_reap_count;
    bool is_accept_deferred; /* for lack of descriptors */
};

void server_add_client(struct server *server, int socket)
{
    clients_add(&server->clients, socket);
}

/* Returns a socket, or -1 with errno set. Fails with EMFILE unless descriptors remain for the
 * client's shared file and for the store; the connection then stays in the backlog. */
static int accept_client(struct server *server)
{
    enum { SPARE_DESCRIPTOR_COUNT = 8 };
    int spares[SPARE_DESCRIPTOR_COUNT], spare_count = 0;
    while (spare_count < SPARE_DESCRIPTOR_COUNT &&
           (spares[spare_count] = fcntl(server->listener, F_DUPFD_CLOEXEC, 0)) >= 0)
        spare_count++;
    int socket = spare_count == SPARE_DESCRIPTOR_COUNT
                     ? accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
                     : -1;
    int cause = errno;
    while (spare_count)
        close(spares[--spare_count]);
    if (socket >= 0 || cause == EAGAIN)
        notice_file_count_accept(collector_get_notice_file(server->collector), socket < 0);
    else
        notice_file_suspend_heartbeat(collector_get_notice_file(server->collector), true);
    errno = cause;
    return socket;
}

static void on_connection(uv_poll_t *poll, int, int)
{
    struct server *server = poll->data;
    int socket = -1;
    /* Each is read at once, so that a request sees the processes that connected before it. */
    for (int i = 0; i < SOMAXCONN; i++) {
        if ((socket = accept_client(server)) < 0)
            break;
        server_add_client(server, socket);
    }
    bool was_deferred = server->is_accept_deferred;
    server->is_accept_deferred = socket < 0 && errno != EAGAIN && errno != ECONNABORTED;
    if (server->is_accept_deferred && !was_deferred)
        log_write_line(LOG_WARNING, "cannot accept more connections for now: %s",
                       g_strerror(errno));
    if (server->is_accept_deferred)
        uv_poll_stop(poll); /* until a process ends, or the next tick */
}

void server_replace_listener(struct server *server, int listener)
{
    on_connection(&server->listener_poll, 0, 0);
    uv_poll_stop(&server->listener_poll);
    dup3(listener, server->listener, O_CLOEXEC); /* a poll handle cannot change its descriptor */
    close(listener);
    uv_poll_start(&server->listener_poll, UV_READABLE, on_connection);
}

static void reap_processes(struct server *server)
{
    g_autoptr(GPtrArray) exited = collector_find_exited(server->collector);
    if (exited->len && server->is_accept_deferred) /* their descriptors are about to be free */
        notice_file_suspend_heartbeat(collector_get_notice_file(server->collector), false);
    /* A process that has closed the runtime's descriptors sends a Hello with a new shared file, and
     * then unmaps the old one. Until that Hello is read, it looks as if it had exited. The limit
     * keeps a flood of connections from deferring this for ever. */
    if (exited->len && server->deferred_reap_count < MAX_DEFERRED_REAPS &&
        clients_have_pending_hello(&server->clients, server->listener)) {
        server->deferred_reap_count++;
        return;
    }
    server->deferred_reap_count = 0;
    collector_finish_processes(server->collector, exited, PROCESS_UNKNOWN);
    if (exited->len && server->is_accept_deferred)
        uv_poll_start(&server->listener_poll, UV_READABLE, on_connection);
}

static void on_reap_timer(uv_timer_t *timer)
{
    reap_processes(timer->data);
}

static void on_request(void *server)
{
    reap_processes(server);
    collector_read_notices(((struct server *)server)->collector);
}

static void on_tick(uv_timer_t *timer)
{
    struct server *server = timer->data;
    reap_processes(server);
    collector_tick(server->collector);
    clients_reject_silent(&server->clients);
    uv_poll_start(&server->listener_poll, UV_READABLE, on_connection);
    on_connection(&server->listener_poll, 0, 0); /* corrects the count of the backlog */
}

static void on_work_timer(uv_timer_t *)
{
}

/* Runs each time before the loop waits. */
static void on_prepare(uv_prepare_t *prepare)
{
    struct server *server = prepare->data;
    enum pending_work work = collector_run_pending_work(server->collector);
    if (clients_resume(&server->clients) && work == PENDING_WORK_NONE)
        work = PENDING_WORK_RUNNING;
    if (work == PENDING_WORK_NONE)
        uv_timer_stop(&server->work_timer);
    else
        uv_timer_start(&server->work_timer, on_work_timer,
                       work == PENDING_WORK_RUNNING ? RESULT_DELAY_MS : 0, 0);
    if ((collector_take_reap_request(server->collector) || server->deferred_reap_count) &&
        !uv_is_active((uv_handle_t *)&server->reap_timer))
        uv_timer_start(&server->reap_timer, on_reap_timer, REAP_DELAY_MS, 0);
}

struct server *server_new(struct collector *collector, int listener)
{
    struct server *server = g_new(struct server, 1);
    *server = (struct server){
        .collector = collector,
        .clients = {&server->loop, collector, g_hash_table_new(NULL, NULL),
                    g_hash_table_new(NULL, NULL), on_request, server},
        .listener = listener,
        .listener_poll.data = server,
        .tick_timer.data = server,
        .reap_timer.data = server,
        .prepare.data = server,
    };
    uv_loop_init(&server->loop);
    uv_poll_init(&server->loop, &server->listener_poll, listener);
    uv_poll_start(&server->listener_poll, UV_READABLE, on_connection);
    uv_prepare_init(&server->loop, &server->prepare);
    uv_prepare_start(&server->prepare, on_prepare);
    uv_timer_init(&server->loop, &server->reap_timer);
    uv_timer_init(&server->loop, &server->work_timer);
    uv_timer_init(&server->loop, &server->tick_timer);
    uv_timer_start(&server->tick_timer, on_tick, TICK_MS, TICK_MS);
    return server;
}

uv_loop_t *server_get_loop(struct server *server)
{
    return &server->loop;
}

void server_drain(struct server *server, enum process_state live_state)
{
    /* Each round frees descriptors for more of the backlog. */
    for (int round = 0; !round || (server->is_accept_deferred && round < MAX_DRAIN_ROUNDS);
         round++) {
        on_connection(&server->listener_poll, 0, 0);
        clients_drain(&server->clients);
        collector_read_notices(server->collector);
        g_autoptr(GPtrArray) processes = collector_list_processes(server->collector, 0);
        collector_finish_processes(server->collector, processes, live_state);
        collector_await_exit_statuses(server->collector);
        if (server->is_accept_deferred)
            clients_drain(&server->clients); /* closes the sockets of those processes */
    }
    pipeline_flush(collector_get_pipeline(server->collector));
    clients_resume(&server->clients); /* sends the pending replies */
    clients_close(&server->clients);
}

static void close_handle(uv_handle_t *handle, void *)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void server_free(struct server *server)
{
    uv_walk(&server->loop, close_handle, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    close(server->listener);
    g_hash_table_unref(server->clients.clients);
    g_hash_table_unref(server->clients.suspended_clients);
    g_free(server);
}
