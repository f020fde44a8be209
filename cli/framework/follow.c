#include "cli/framework/follow.h"

#include "cli/framework/notes.h"
#include "cli/framework/scope.h"
#include "schema/reader/scan.h"

#include <poll.h>
#include <signal.h>

static const int stop_signals[] = {SIGINT, SIGTERM};

struct follower {
    struct query *query;
    int64_t *last_chunk_ids; /* by index in the selection's runs */
    /* A run ends after its last chunk is stored, so the refresh after that has all its chunks. */
    bool was_running_before_refresh;
    bool handles_signals;
    struct sigaction old_actions[G_N_ELEMENTS(stop_signals)];
};

static volatile sig_atomic_t is_interrupted;

static void handle_stop_signal(int)
{
    is_interrupted = 1;
}

bool is_follow_interrupted(void)
{
    return is_interrupted;
}

struct follower *follower_new(struct query *query)
{
    struct follower *follower = g_new0(struct follower, 1);
    follower->query = query;
    follower->last_chunk_ids = g_new0(int64_t, query->selection->runs->len + 1);
    return follower;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals) && follower->handles_signals; i++)
        sigaction(stop_signals[i], &follower->old_actions[i], NULL);
    g_free(follower->last_chunk_ids);
    g_free(follower);
}

static bool has_running_run(const struct selection *selection)
{
    for (size_t i = 0; i < selection->runs->len; i++)
        if (((const struct run *)selection->runs->pdata[i])->state == PROCESS_RUNNING)
            return true;
    return false;
}

bool follower_refresh_selection(struct follower *follower, GError **error)
{
    struct query *query = follower->query;
    g_autoptr(Selection) old = query->selection;
    follower->was_running_before_refresh = has_running_run(old);
    query->selection = selection_new(query->trace);
    for (size_t i = 0; i < old->runs->len; i++)
        selection_add_run(query->selection, old->runs->pdata[i]);
    query->selection->window = old->window;
    query->selection->functions = old->functions;
    struct options members = {.processes = query->options->processes,
                              .threads = query->options->threads};
    return scope_apply_filters(query->selection, &members, error) &&
           trace_check(query->trace, error);
}

GArray *follower_list_new_chunks(struct follower *follower, GError **error)
{
    const struct query *query = follower->query;
    size_t run_count = query->selection->runs->len;
    int64_t *last_ids = follower->last_chunk_ids;
    g_autofree int64_t *previous_ids = g_memdup2(last_ids, (run_count + 1) * sizeof *last_ids);
    /* Read the chunk ids first, so that the selection has the threads of all chunks up to them. */
    for (size_t i = 0; i < run_count; i++)
        last_ids[i] = get_latest_chunk_id(query->selection->runs->pdata[i]);
    if (!follower_refresh_selection(follower, error))
        return NULL;
    return list_chunks_between(query->selection, previous_ids, last_ids);
}

static void install_signal_handlers(struct follower *follower)
{
    struct sigaction action = {.sa_handler = handle_stop_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals) && !follower->handles_signals; i++)
        sigaction(stop_signals[i], &action, &follower->old_actions[i]);
    follower->handles_signals = true;
}

bool follower_wait(struct follower *follower, int timeout_ms)
{
    struct query *query = follower->query;
    if (!follower->was_running_before_refresh || is_interrupted)
        return false;
    install_signal_handlers(follower);
    print_notes(query);
    /* With no events requested, poll reports only that the reader has closed the output. */
    struct pollfd output = {.fd = fileno(query->output->file)};
    return (query->table ? table_flush(query->table) : output_flush(query->output)) &&
           poll(&output, 1, timeout_ms) <= 0 && !is_interrupted;
}
