/* instrd as a daemon: serves one socket until it is told to stop. */
#include "collectord/base/log.h"
#include "collectord/main/modes.h"
#include "collectord/main/socket_file.h"
#include "collectord/server/server.h"

#include <systemd/sd-daemon.h>

enum { SOCKET_CHECK_INTERVAL_MS = 500 };

static void on_stop_signal(uv_signal_t *handle, int)
{
    uv_stop(handle->loop);
}

struct socket_watch {
    uv_timer_t timer;
    struct socket_file *file;
    struct collector *collector;
    struct server *server;
};

static void on_socket_timer(uv_timer_t *timer)
{
    struct socket_watch *watch = timer->data;
    int listener = socket_file_restore(watch->file);
    if (listener < 0)
        return;
    /* The flag lies in the same directory, which may have been deleted. */
    set_paused_flag(watch->file->path, collector_get_status(watch->collector).is_paused);
    server_replace_listener(watch->server, listener);
}

static struct store *open_store_exclusively(const char *path, GError **error)
{
    g_autoptr(Store) store = store_open(path, STORE_CREATE, error);
    if (!store || (!store_hold_lock(store, STORE_DAEMON_LOCK) &&
                   !fail(error, "%s: store already in use by another instrd", path)))
        return NULL;
    return g_steal_pointer(&store);
}

static void run_server(const struct options *options, struct store *store, int listener,
                       struct socket_file *file)
{
    static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
    uv_signal_t handles[G_N_ELEMENTS(stop_signals)];
    tune_for_collecting();
    struct collector_settings settings = options->collector;
    settings.socket_path = file->path;
    struct collector *collector = collector_new(store, settings);
    struct server *server = server_new(collector, listener);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        struct sigaction inherited; /* under nohup, SIGHUP stays ignored */
        sigaction(stop_signals[i], NULL, &inherited);
        uv_signal_init(server_get_loop(server), &handles[i]);
        if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN)
            uv_signal_start(&handles[i], on_stop_signal, stop_signals[i]);
    }
    struct socket_watch watch = {{.data = &watch}, file, collector, server};
    uv_timer_init(server_get_loop(server), &watch.timer);
    uv_timer_start(&watch.timer, on_socket_timer, SOCKET_CHECK_INTERVAL_MS,
                   SOCKET_CHECK_INTERVAL_MS);
    log_write_line(LOG_INFO, "listening on %s, storing in %s", file->path, options->db);
    sd_notify(0, "READY=1");
    uv_run(server_get_loop(server), UV_RUN_DEFAULT);
    sd_notify(0, "STOPPING=1");
    server_drain(server, PROCESS_UNKNOWN);
    server_free(server);
    collector_free(collector);
    log_write_line(LOG_INFO, "stopped");
}

int serve_as_daemon(const struct options *options, GError **error)
{
    struct socket_file file;
    int listener = socket_file_open(&file, options, error);
    struct store *store = listener < 0 ? NULL : open_store_exclusively(options->db, error);
    bool is_opened = store;
    if (is_opened)
        run_server(options, store, listener, &file);
    socket_file_close(&file);
    return is_opened ? 0 : -1;
}
