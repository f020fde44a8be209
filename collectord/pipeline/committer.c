#include "collectord/pipeline/committer.h"

#include "collectord/base/alarm.h"
#include "collectord/base/log.h"
#include "collectord/pipeline/backlog.h"
#include "collectord/pipeline/disk_reserve.h"
#include "collectord/pipeline/live_rows.h"
#include "collectord/pipeline/store_monitor.h"

/* On a disk that is nearly full, small transactions fit and large ones fail, alternately. */
#define FAILURE_LOG_INTERVAL_US G_TIME_SPAN_MINUTE
/* Lets a sequence such as `rm` and `cp` finish, and the collector's tick close its reader. */
#define RECONNECT_DELAY_US (600 * G_TIME_SPAN_MILLISECOND)
/* Limits the interval summaries of ended processes that wait in memory during an outage. */
enum { MAX_DEFERRED_SUMMARIES = 4096, MAX_DEFERRED_BYTES = 16 << 20 };

struct committer {
    struct store *store;
    struct store_monitor *monitor;
    struct disk_reserve reserve;
    struct live_rows *live_rows;
    char *failure; /* of the last transaction that had events, or of reconnecting; or null */
    bool is_failure_logged;
    int64_t next_failure_log_us, reconnect_us;
};

struct committer *committer_new(struct store *store)
{
    struct committer *committer = g_new(struct committer, 1);
    *committer = (struct committer){
        .store = store, .monitor = store_monitor_new(store), .live_rows = live_rows_new()};
    disk_reserve_init(&committer->reserve, store->path);
    return committer;
}

void committer_free(struct committer *committer)
{
    store_monitor_free(committer->monitor);
    disk_reserve_clear(&committer->reserve);
    live_rows_free(committer->live_rows);
    g_free(committer->failure);
    g_free(committer);
}

const char *committer_get_error(const struct committer *committer)
{
    return committer->failure ? committer->failure : committer->reserve.message;
}

/* `error` is null for a success. */
static void report_outcome(struct committer *committer, const GError *error)
{
    if (error && !committer->is_failure_logged &&
        g_get_monotonic_time() >= committer->next_failure_log_us) {
        log_write_line(LOG_ERR, "%s; events count as lost until it can be written again",
                       error->message);
        committer->is_failure_logged = true;
        committer->next_failure_log_us = g_get_monotonic_time() + FAILURE_LOG_INTERVAL_US;
    } else if (!error && committer->is_failure_logged) {
        log_write_line(LOG_NOTICE, "%s: writing again", committer->store->path);
        committer->is_failure_logged = false;
    }
    g_free(committer->failure);
    committer->failure = error ? g_strdup(error->message) : NULL;
}

static void check_files(struct committer *committer)
{
    const char *change = committer->store->db ? store_monitor_check(committer->monitor) : NULL;
    if (!change)
        return;
    alarm_raise("%s: the store %s", committer->store->path, change);
    committer->reconnect_us = g_get_monotonic_time() + RECONNECT_DELAY_US;
}

static bool reconnect(struct committer *committer, GQueue *jobs)
{
    g_usleep(MAX(committer->reconnect_us - g_get_monotonic_time(), 0));
    g_autoptr(GError) error = NULL;
    bool is_new;
    bool is_connected = store_monitor_reconnect(committer->monitor, &is_new, &error);
    report_outcome(committer, error);
    if (!is_connected)
        return false;
    log_write_line(LOG_NOTICE, "%s: continuing in %s", committer->store->path,
                   is_new ? "a new store" : "the same store");
    if (is_new)
        live_rows_replay(committer->live_rows, jobs);
    return true;
}

static bool write_jobs(struct committer *committer, struct transaction *transaction, GError **error)
{
    if (!transaction_commit(transaction, committer->store, error))
        return false;
    live_rows_add_jobs(committer->live_rows, &transaction->jobs);
    return true;
}

/* Returns false if the events of `transaction` are lost. */
static bool write_events(struct committer *committer, struct transaction *transaction)
{
    g_autoptr(GError) error = NULL;
    if (disk_reserve_check_summaries(&committer->reserve, &error)) {
        disk_reserve_filter_jobs(&committer->reserve, &transaction->jobs);
        write_jobs(committer, transaction, &error);
    }
    /* That a few rows fit does not show that a full disk has room again. */
    if (error || transaction->event_count)
        report_outcome(committer, error);
    return !error;
}

static void move_interval_summaries(GQueue *jobs, GQueue *deferred)
{
    for (GList *link = jobs->head, *next; link; link = next) {
        next = link->next;
        if (((const struct job *)link->data)->kind == JOB_INTERVAL_SUMMARY) {
            g_queue_unlink(jobs, link);
            g_queue_push_tail_link(deferred, link);
        }
    }
}

/* Moves `deferred` to the tail of `jobs`. A live process has one summary of each kind. Those of
 * ended processes accumulate once their other rows are written, so the excess is dropped. */
static void requeue_summaries(const struct committer *committer, GQueue *deferred, GQueue *jobs)
{
    bool are_processes_written = !jobs->length;
    size_t ended_count = 0, ended_bytes = 0;
    for (struct job *job; (job = g_queue_pop_head(deferred));) {
        bool has_ended = are_processes_written &&
                         !live_rows_has_process(committer->live_rows, &job->interval.process);
        ended_count += has_ended;
        ended_bytes += has_ended ? g_bytes_get_size(job->interval.data) : 0;
        if (has_ended && (ended_count > MAX_DEFERRED_SUMMARIES || ended_bytes > MAX_DEFERRED_BYTES))
            job_free(job);
        else
            g_queue_push_tail(jobs, job);
    }
}

/* The gaps are small, and usually fit where the chunks did not. Interval summaries would use up the
 * space that later gaps need, so they stay in `transaction`. */
static void write_backlog(struct committer *committer, struct transaction *transaction)
{
    GQueue deferred = G_QUEUE_INIT;
    move_interval_summaries(&transaction->jobs, &deferred);
    store_run(committer->store, "PRAGMA wal_checkpoint", "");
    store_check(committer->store, NULL);
    if (transaction->jobs.length)
        write_jobs(committer, transaction, NULL);
    requeue_summaries(committer, &deferred, &transaction->jobs);
}

struct commit_result committer_commit(struct committer *committer, struct transaction *transaction)
{
    struct store *store = committer->store;
    check_files(committer);
    struct commit_result result = {.has_new_connection =
                                       !store->db && reconnect(committer, &transaction->jobs)};
    if (store->db)
        disk_reserve_update(&committer->reserve, volume_get_space(store_get_descriptor(store)));
    if (transaction->jobs.length) {
        result.has_failed = !store->db || !write_events(committer, transaction);
        *(result.has_failed ? &result.lost_events : &result.stored_events) =
            transaction->event_count;
        if (result.has_failed)
            backlog_compact(&transaction->jobs);
        if (result.has_failed && store->db)
            write_backlog(committer, transaction);
        check_files(committer);
    }
    if (store->db)
        store_monitor_allocate_slack(committer->monitor);
    result.is_in_reserve = committer->reserve.message;
    return result;
}
