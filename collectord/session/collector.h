/* The collector: the sessions of all traced processes, from their Hello to their end. A process is
 * one program image, and may outlive several connections.
 *
 * It has no event loop. Its caller watches the sockets, runs the timers, and makes every call from
 * one thread. Nothing that a client sends or shares is trusted: one that breaks the protocol is
 * rejected, with a log line. */
#ifndef INSTR_COLLECTORD_SESSION_COLLECTOR_H
#define INSTR_COLLECTORD_SESSION_COLLECTOR_H

#include "collectord/pipeline/pipeline.h"
#include "collectord/policy/overhead.h"
#include "proto/wire.pb-c.h"

/* A flight recorder stores what it holds when a call of a matching function exceeds the threshold.
 */
struct snapshot_trigger {
    char *pattern;
    uint64_t threshold_ns;
};

/* What the pointers refer to must outlive the collector. */
struct collector_settings {
    struct pipeline_settings pipeline;
    GArray *triggers;          /* struct snapshot_trigger */
    GStrv timed_patterns;      /* of functions that are always timed; or null */
    double overhead_budget;    /* a fraction of each program's CPU time, or 0 for none */
    uint32_t random_mode_seed; /* for tests: unless it is 0, modes flip at random all the time */
    bool starts_paused;
    const char *socket_path;
    const struct uuid *private_run; /* of `instrd run`, which every process joins; or null */
};

/* Takes over `store`. */
struct collector *collector_new(struct store *store, struct collector_settings settings);
/* All processes must have been finished. */
void collector_free(struct collector *collector);

struct pipeline *collector_get_pipeline(struct collector *collector);
/* The number of its lock on the store; see store_collector_is_alive. */
uint32_t collector_get_lock_number(const struct collector *collector);
/* A connection to the store that sees all completed jobs; null if it cannot be read. */
struct store *collector_get_reader(struct collector *collector);

enum pending_work {
    PENDING_WORK_NONE,
    PENDING_WORK_DEFERRED, /* call again as soon as the sockets have been polled */
    PENDING_WORK_RUNNING,  /* on other threads; call again within a few milliseconds */
};

/* To be called before each wait for input: runs a step of deferred work (pipeline/workers.h), and
 * passes on what has been decoded. */
enum pending_work collector_run_pending_work(struct collector *collector);
/* To be called about twice a second: stores what idle threads have recorded, and expires caches. */
void collector_tick(struct collector *collector);

/* Stores the processes that have reported that they cannot connect. */
void collector_read_notices(struct collector *collector);
struct notice_file *collector_get_notice_file(struct collector *collector);

/* Whether collector_find_exited should be called in a few milliseconds. Clears that request. */
bool collector_take_reap_request(struct collector *collector);
/* The processes whose image is gone or that were rejected. The caller frees the array. */
GPtrArray *collector_find_exited(struct collector *collector);
/* Stores all that `processes` have recorded, and their end, and frees them. Any that is still alive
 * gets `live_state`. */
void collector_finish_processes(struct collector *collector, const GPtrArray *processes,
                                enum process_state live_state);

/* Before the collector stops: waits briefly for the exit status of processes that have ended
 * without announcing it. */
void collector_await_exit_statuses(struct collector *collector);

/* The processes with `pid`, or all if it is 0. The caller frees the array. */
GPtrArray *collector_list_processes(const struct collector *collector, uint32_t pid);

enum rule_kind { RULE_DISABLE, RULE_TIME };

/* For each kind, the last rule whose pattern matches a function decides whether it applies. */
struct rule {
    enum rule_kind kind;
    char *pattern;
    bool is_on;
};

/* Of these three, each acts on `processes`, and with `is_global` also on those not listed: those to
 * come or, for a snapshot, those that have just ended. */
void collector_set_paused(struct collector *collector, const GPtrArray *processes, bool is_global,
                          bool is_paused);
/* Returns how many functions `rule` matches, summed over the processes. */
uint64_t collector_add_rule(struct collector *collector, const GPtrArray *processes, bool is_global,
                            struct rule rule);
/* Only submits the snapshot; see pipeline_request_flush. */
void collector_take_snapshot(struct collector *collector, const GPtrArray *processes,
                             bool is_global);

/* Has the processes that connect to `socket_path` from now on start paused, or not. */
void set_paused_flag(const char *socket_path, bool is_paused);

struct event_counts {
    uint64_t received, lost, received_per_second;
};

struct collector_status {
    const struct collector_settings *settings;
    const char *store_path;
    uint64_t uptime_ns, started_processes, dropped_clients;
    bool is_paused;
    struct event_counts counts;
};

struct collector_status collector_get_status(const struct collector *collector);
/* The rules for processes to come, as commands of instr-ctl. The caller frees them. */
GStrv collector_format_rules(const struct collector *collector);
/* Logs each pattern of `timed_patterns` and `triggers` that has matched no function so far, once.
 */
void collector_log_unmatched_patterns(struct collector *collector);

struct process;

struct process_status {
    const struct process_entry *entry;
    uint32_t thread_count, disabled_function_count;
    uint32_t function_counts[MODE_COUNT]; /* of those that have been called */
    bool is_paused;
    bool has_overhead; /* false until it has been measured */
    struct overhead overhead;
    struct event_counts counts;
};

struct process_status process_get_status(const struct process *process);

/* `words` as one line that a shell would split back into them. The caller frees it. */
char *format_command_line(const char *const *words);

#endif
