/* The structs behind collector.h, private to this directory. Each file calls only those after it:
 * collector.c, lifecycle.c, sweep.c, connection.c, modules.c, then the files of single features,
 * mode_control.c, threads.c, process.c and services.c. */
#ifndef INSTR_COLLECTORD_SESSION_STATE_H
#define INSTR_COLLECTORD_SESSION_STATE_H

#include "collectord/base/clock.h"
#include "collectord/pipeline/decode_queue.h"
#include "collectord/session/connection.h"
#include "collectord/session/mode_decisions.h"
#include "collectord/session/mode_table.h"
#include "collectord/session/position_sampler.h"
#include "collectord/session/usage_meter.h"
#include "proto/mapping.h"

struct event_meter {
    struct event_counts counts;
    uint64_t received_at_last_tick;
};

struct collector {
    struct collector_settings settings;
    struct store *store;  /* used by the pipeline's writer thread */
    struct store *reader; /* opened when first needed */
    struct workers *workers;
    struct pipeline *pipeline;
    struct decode_context *decode_context;
    struct decode_scheduler *decode_scheduler;
    struct position_sampler *sampler;
    struct notice_file *notice_file;
    GRand *mode_random; /* null unless modes flip at random */
    uint32_t lock_number;
    uint64_t started_ns, last_tick_ns, last_heartbeat_ns; /* monotonic */
    uint64_t last_tick_cpu_ns;
    struct tick_clock clock;
    bool is_reap_requested;

    GHashTable *processes;           /* by uuid */
    GHashTable *decoding_processes;  /* the set of those that may have queued batches or results */
    GHashTable *deferred_processes;  /* admission.c */
    GHashTable *unwritten_processes; /* unwritten_processes.c */
    GHashTable *cached_modules;      /* modules.c */
    GHashTable *ancestors;           /* runs.c */
    GHashTable *log_rate_limits;     /* services.c */
    GHashTable *thresholds;          /* snapshot_triggers.c */
    size_t queued_heap_events;       /* heap_summaries.c */
    GQueue exit_watches;             /* exit_status.c */

    bool is_paused;
    bool has_pause_request;     /* instr-ctl has paused or resumed all processes */
    GArray *rules;              /* recording_rules.c; for processes to come */
    GArray *unmatched_patterns; /* recording_rules.c */
    struct event_meter meter;
    uint64_t started_processes, dropped_clients;
};

/* mode_control.c */
struct mode_state {
    struct mode_decisions *decisions;
    struct mode_table *table;
    struct sampled_process *sampled_process;
    GHashTable *counted_functions;      /* a set of function keys */
    uint64_t counted_since_ns;          /* when a function last became counted */
    bool needs_pop;                     /* since then, modes_pop_counted has not been called */
    uint64_t published_ns, reviewed_ns; /* monotonic */
};

/* A sweep that is done in steps; see sweep_advance. */
struct sweep {
    uint64_t start_ns; /* on the process's clock; 0 if none is in progress */
    size_t next_slot;  /* of the current mapping */
    bool has_read_socket;
};

struct process {
    struct collector *collector;
    struct process_entry entry;
    struct connection *connection; /* or null */
    uint64_t disconnected_ns;      /* monotonic */
    uint32_t namespace_pid;        /* its pid as it sees it */
    int pidfd;                     /* or -1 */
    int64_t wall_offset_ns;        /* from its monotonic clock to Unix time */
    int64_t skew_ns;               /* from the collector's monotonic clock to its own */
    bool is_rejected;
    bool is_descriptor_truncated; /* the kernel dropped the shared file of its last Hello */

    GPtrArray *mappings;  /* struct mapping, the current one last */
    bool has_thread_list; /* on this connection, so all tables that its buffers use have arrived */

    struct module_map modules;
    size_t table_bytes;
    GByteArray *partial_table; /* the parts received so far */

    struct process_decoder *decoder; /* see threads_wait_for_decoders */
    struct decode_group decode_group;
    struct queue_account *queue_account;
    struct sweep sweep;  /* of process_advance_collection */
    GHashTable *threads; /* by serial */

    /* Event accounting. Invariant once it has ended: stored + lost = executed. */
    uint64_t accounted_events; /* stored or counted as lost, by any collector */
    uint64_t executed_events;  /* a lower bound */
    uint64_t reconciled_ns;    /* all events before this time are accounted for */
    struct event_meter meter;
    uint32_t shortages;           /* as in its last ThreadList */
    bool has_final_thread_list;   /* that list had `is_final` */
    uint64_t shortage_gap_end_ns; /* accounting.c */

    struct summary *stored_counters;   /* counters.c */
    struct heap_tracker *heap_tracker; /* heap_summaries.c; or null */
    struct lock_summaries *locks;      /* lock_summaries.c; or null */
    struct mode_state modes;
    struct usage_meter usage;
    bool is_mode_tick_deferred; /* until its collection, whose chunks `usage` needs, is complete */

    GArray *rules;                  /* recording_rules.c */
    GHashTable *disabled_functions; /* a set of function keys */
    uint64_t disabled_since_ns;     /* the start of the GAP_DISABLED not yet stored, or 0 */
    uint64_t paused_since_ns;       /* of a pause that began before its first record, or 0 */
    uint64_t triggers_checked_ns;   /* snapshot_triggers.c */
};

struct thread {
    struct thread_entry entry;
    struct thread_decoder *decoder;
    struct decode_queue decode_queue;
    char reported_name[16]; /* as the runtime last gave it */
    uint64_t ending_ns;     /* when its destructors began, or 0 */
    uint64_t next_chunk_sequence;
    struct buffer_sample swept_end; /* its position at the last sweep */
    uint64_t idle_since_ns;         /* of the first sweep that found it there */
    uint64_t final_cpu_ns;          /* as in struct thread_info */
};

#endif
