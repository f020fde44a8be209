/* `instrd run`: a private collector for one command and all that it starts. */
#include "collectord/base/clock.h"
#include "collectord/base/log.h"
#include "collectord/main/modes.h"
#include "collectord/server/listener.h"
#include "collectord/server/server.h"
#include "collectord/session/notice_file.h"
#include "proto/endpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGALRM};

struct command {
    uv_poll_t poll;
    int signals;
    pid_t pid;
    int wait_status;
};

struct private_socket {
    char *directory, *path, *wait_flag_path;
    int listener;
};

/* Root's command may drop its privileges and then fork, so anybody who knows the name may connect.
 * The name is secret: the directory cannot be listed, and /proc/net/unix shows the name it was
 * bound under. */
static bool share_under_secret_name(struct private_socket *socket, GError **error)
{
    uint64_t secret[2];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return fail(error, "getrandom: %s", g_strerror(errno));
    g_autofree char *bound_path = socket->path;
    socket->path =
        g_strdup_printf("%s/%016" PRIx64 "%016" PRIx64, socket->directory, secret[0], secret[1]);
    return (!rename(bound_path, socket->path) && !chmod(socket->path, 0666) &&
            !chmod(socket->directory, 0711)) ||
           fail(error, "%s: %s", bound_path, g_strerror(errno));
}

/* Not in $TMPDIR, which can be too long for a socket's path. */
static bool open_private_socket(struct private_socket *socket, GError **error)
{
    socket->directory = g_strdup("/tmp/instrd-XXXXXX");
    if (!g_mkdtemp(socket->directory))
        return fail(error, "%s: %s", socket->directory, g_strerror(errno));
    socket->path = g_build_filename(socket->directory, "socket", NULL);
    socket->listener = listen_on_path(socket->path, NULL, error);
    if (socket->listener < 0 || (!geteuid() && !share_under_secret_name(socket, error)))
        return false;
    /* Not by setting INSTR_ON_FULL: a process may be given INSTR_SOCKET alone, or another one. */
    socket->wait_flag_path = g_strconcat(socket->path, ENDPOINT_WAIT_SUFFIX, NULL);
    return !mknod(socket->wait_flag_path, S_IFREG | 0600, 0) ||
           fail(error, "%s: %s", socket->wait_flag_path, g_strerror(errno));
}

static void remove_private_socket(struct private_socket *socket)
{
    if (socket->path) {
        unlink(socket->path);
        notice_file_remove(socket->path);
    }
    if (socket->wait_flag_path)
        unlink(socket->wait_flag_path);
    rmdir(socket->directory);
    g_free(socket->wait_flag_path);
    g_free(socket->path);
    g_free(socket->directory);
}

static void on_signal(uv_poll_t *poll, int, int)
{
    struct command *command = poll->data;
    struct signalfd_siginfo signal;
    while (read(command->signals, &signal, sizeof signal) == sizeof signal) {
        /* The command has already received a signal from the terminal, or one that it sent to its
         * own process group. */
        bool is_delivered = (signal.ssi_code == SI_KERNEL && signal.ssi_signo != SIGHUP) ||
                            (pid_t)signal.ssi_pid == command->pid;
        if (signal.ssi_signo != SIGCHLD && !is_delivered)
            kill(command->pid, (int)signal.ssi_signo);
    }
    if (waitpid(command->pid, &command->wait_status, WNOHANG) == command->pid) {
        uv_poll_stop(poll);
        uv_stop(poll->loop);
    }
}

/* By hand, because libuv's spawn resets the signal mask and dispositions that the command should
 * inherit. */
static bool start_command(struct command *command, char **words, const char *socket_path,
                          GError **error)
{
    sigset_t handled, inherited;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(forwarded_signals); i++)
        sigaddset(&handled, forwarded_signals[i]);
    sigprocmask(SIG_BLOCK, &handled, &inherited);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    command->signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    if (command->signals < 0 || (command->pid = fork()) < 0)
        return fail(error, "cannot start %s: %s", words[0], g_strerror(errno));
    if (command->pid)
        return true;
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &inherited, NULL);
    setenv("INSTR_SOCKET", socket_path, 1);
    execvp(words[0], words);
    int cause = errno;
    print_error("%s: %s", words[0], g_strerror(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

/* Null if there is none. */
static const char *get_label(const struct options *options)
{
    const char *label = options->label ? options->label : g_getenv("INSTR_LABEL");
    return label && *label ? label : NULL;
}

static void submit_run(struct collector *collector, const struct options *options,
                       struct run_entry run)
{
    const char *label = get_label(options);
    run.command = format_command_line((const char *const *)options->command);
    run.label = label ? g_utf8_make_valid(label, -1) : NULL;
    run.host = g_strdup(g_get_host_name());
    pipeline_submit(collector_get_pipeline(collector), (struct job){.kind = JOB_RUN, .run = run});
}

/* Returns false if the run is not in the store, or none of the events that it had. */
static bool print_summary(struct collector *collector, const struct options *options,
                          const struct uuid *run)
{
    const char *path = options->db;
    struct collector_status status = collector_get_status(collector);
    pipeline_flush(collector_get_pipeline(collector));
    struct store *store = collector_get_reader(collector);
    sqlite3_stmt *row =
        store ? store_query(
                    store,
                    "SELECT r.id, total(events), total(lost), total(state = ?)"
                    " FROM runs r LEFT JOIN processes ON run = r.id WHERE r.uuid = ? GROUP BY r.id",
                    "iu", (int64_t)PROCESS_SURVIVED, run)
              : NULL;
    if (!store || !store_next_row(store, row)) {
        log_write_line(LOG_ERR, "%s: the run could not be stored", path);
        return false;
    }
    /* Events that reached the store neither as data nor as a gap count as lost too. */
    uint64_t events = sqlite3_column_int64(row, 1), survivors = sqlite3_column_int64(row, 3);
    uint64_t lost = status.counts.received + status.counts.lost - events;
    lost = MAX(lost, (uint64_t)sqlite3_column_int64(row, 2));
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "run %lld: %" PRIu64 " events, %" PRIu64 " lost, in %s",
                    sqlite3_column_int64(row, 0), events, lost, path);
    sqlite3_reset(row);
    if (survivors)
        g_string_append_printf(line, "; %" PRIu64 " %s still running", survivors,
                               survivors == 1 ? "process is" : "processes are");
    if (!status.started_processes && !status.dropped_clients)
        g_string_append(line,
                        "; no traced process connected: was the program built with instr-cc?");
    const char *label = get_label(options);
    if (label && g_ascii_string_to_signed(label, 10, 1, INT64_MAX, NULL, NULL))
        g_string_append_printf(line, "; its label is a number, so select it as label:%s", label);
    g_autofree char *store_error = pipeline_get_status(collector_get_pipeline(collector)).error;
    bool has_failed = !events && (lost || store_error || status.dropped_clients);
    log_write_line(has_failed ? LOG_ERR : LOG_INFO, "%s%s", line->str,
                   has_failed ? "; nothing could be stored" : "");
    return !has_failed;
}

/* A shell stops a loop after Ctrl-C only if the command died of SIGINT, not if it exited with 130.
 * Returns if the kernel ignores the signal, as it does for process 1. */
static void terminate_by_signal(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* a core dump of instrd could replace the command's */
    signal(number, SIG_DFL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    raise(number);
}

/* Returns the exit status for instrd, or -1. Sets `*fatal_signal` if the command died of one. */
static int trace_command(const struct options *options, struct store *store,
                         const struct private_socket *socket, int *fatal_signal, GError **error)
{
    struct run_entry run = {.started_ns = get_wall_ns(), .exit_status = -1};
    for (size_t i = 0; i < sizeof run.uuid; i++)
        run.uuid.bytes[i] = g_random_int();
    struct command command = {.poll.data = &command};
    if (options->collector.starts_paused)
        set_paused_flag(socket->path, true);
    notice_file_create(socket->path); /* the command may fork at once */
    if (!start_command(&command, options->command, socket->path, error)) {
        store_close(store);
        return -1;
    }
    tune_for_collecting();
    struct collector_settings settings = options->collector;
    settings.socket_path = socket->path;
    settings.private_run = &run.uuid;
    struct collector *collector = collector_new(store, settings);
    struct server *server = server_new(collector, socket->listener);
    run.collector = collector_get_lock_number(collector);
    submit_run(collector, options, run);
    uv_poll_init(server_get_loop(server), &command.poll, command.signals);
    uv_poll_start(&command.poll, UV_READABLE, on_signal);
    uv_run(server_get_loop(server), UV_RUN_DEFAULT);

    *fatal_signal = WIFSIGNALED(command.wait_status) ? WTERMSIG(command.wait_status) : 0;
    run.exit_status =
        *fatal_signal ? STATUS_SIGNAL_BASE + *fatal_signal : WEXITSTATUS(command.wait_status);
    submit_run(collector, options, run);
    server_drain(server, PROCESS_SURVIVED);
    collector_log_unmatched_patterns(collector);
    bool is_stored = print_summary(collector, options, &run.uuid);
    server_free(server);
    collector_free(collector);
    return run.exit_status || is_stored ? run.exit_status : EXIT_FAILURE;
}

int run_command(const struct options *options, GError **error)
{
    const char *name = options->command[0];
    g_autofree char *program = g_find_program_in_path(name);
    if (!program) {
        bool exists = strchr(name, '/') && !access(name, F_OK);
        print_error("%s: %s", name, exists ? "not an executable file" : "command not found");
        return exists ? STATUS_NOT_EXECUTABLE : STATUS_NOT_FOUND;
    }
    struct private_socket socket = {};
    struct store *store =
        open_private_socket(&socket, error) ? store_open(options->db, STORE_CREATE, error) : NULL;
    int fatal_signal = 0;
    int status = store ? trace_command(options, store, &socket, &fatal_signal, error) : -1;
    remove_private_socket(&socket);
    if (fatal_signal)
        terminate_by_signal(fatal_signal);
    return status;
}
