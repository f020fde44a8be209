#include "collectord/session/idle_threads.h"

#include "collectord/session/threads.h"
#include "common/units.h"

#define MIN_IDLE_NS (300 * NS_PER_MS)
enum {
    /* The next observation is due when the idle time has grown by this part. */
    BACKOFF_DIVISOR = 4,
    MAX_OBSERVATIONS_PER_SWEEP = 512,
    NAME_CHECKS_PER_SWEEP = 16, /* on average, in a process with more threads */
};

static char *read_task_file(const struct process *process, uint32_t tid, const char *name)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/task/%u/%s", (int)process->entry.pid, tid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* The value after `key` in the text of a `status` file, or "". */
static const char *find_status_value(const char *status, const char *key)
{
    const char *line = status ? strstr(status, key) : NULL;
    return line ? line + strlen(key) : "";
}

/* Returns a table from the ids that the process's threads have in its own pid namespace to those in
 * the collector's. */
static GHashTable *map_thread_ids(const struct process *process)
{
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    g_autofree char *path = g_strdup_printf("/proc/%d/task", (int)process->entry.pid);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        uint32_t tid = g_ascii_strtoull(name, NULL, 10), inner_tid = 0;
        g_autofree char *status = read_task_file(process, tid, "status");
        for (const char *next = find_status_value(status, "\nNSpid:"); *next == '\t';)
            inner_tid = g_ascii_strtoull(next + 1, (char **)&next, 10);
        g_hash_table_insert(ids, GUINT_TO_POINTER(inner_tid), GUINT_TO_POINTER(tid));
    }
    return ids;
}

/* Its `cpu_ns` is 0 if the files of the thread `tid` cannot be read. */
static struct state_reading read_task_state(const struct process *process, uint32_t tid)
{
    g_autofree char *status = read_task_file(process, tid, "status");
    g_autofree char *schedstat = read_task_file(process, tid, "schedstat");
    struct state_reading reading = {};
    if (!status || !schedstat)
        return reading;
    char *rest;
    reading.cpu_ns = g_ascii_strtoull(schedstat, &rest, 10);
    reading.run_delay_ns = g_ascii_strtoull(rest, NULL, 10);
    reading.may_be_blocked = *find_status_value(status, "\nState:\t") != 'R';
    reading.voluntary_switches =
        g_ascii_strtoull(find_status_value(status, "\nvoluntary_ctxt_switches:"), NULL, 10);
    return reading;
}

static bool is_observation_due(const struct thread *thread, bool is_forced)
{
    size_t depth;
    thread_decoder_get_stack(thread->decoder, &depth);
    struct decode_position decoded = thread_decoder_get_position(thread->decoder);
    /* A thread that waits for the collector has no open buffer. */
    const struct buffer_sample *end = &thread->swept_end;
    if (!depth || thread->ending_ns || !end->sequence || end->sequence != decoded.sequence ||
        end->offset != decoded.offset)
        return false;
    uint64_t stored_ns = thread_decoder_get_time(thread->decoder);
    uint64_t stored_idle_ns = stored_ns - MIN(thread->idle_since_ns, stored_ns);
    return is_forced ||
           (end->time_ns >= thread->idle_since_ns + MIN_IDLE_NS &&
            end->time_ns >= stored_ns + MAX(stored_idle_ns / BACKOFF_DIVISOR, MIN_IDLE_NS));
}

/* Only another thread can rename an idle one. The caller of idle_threads_observe refreshes the
 * names of threads that have a chunk. */
static bool is_name_check_due(const struct process *process, const struct thread *thread)
{
    int32_t thread_count = (int32_t)g_hash_table_size(process->threads);
    return thread_count > 1 && !thread->ending_ns &&
           !thread_decoder_has_open_chunk(thread->decoder) &&
           g_random_int_range(0, thread_count) < NAME_CHECKS_PER_SWEEP;
}

void idle_threads_observe(struct process *process, bool is_forced)
{
    /* After a disconnection, the pid may be another process's. */
    if (!process->connection)
        return;
    g_autoptr(GHashTable) thread_ids = NULL;
    size_t observation_count = 0;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (struct thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        if (!is_observation_due(thread, is_forced)) {
            if (is_name_check_due(process, thread))
                thread_refresh_name(process, thread);
            continue;
        }
        if (++observation_count > MAX_OBSERVATIONS_PER_SWEEP)
            return;
        uint32_t tid = thread->entry.tid;
        if (process->namespace_pid != process->entry.pid) {
            thread_ids = thread_ids ? thread_ids : map_thread_ids(process);
            tid = GPOINTER_TO_UINT(g_hash_table_lookup(thread_ids, GUINT_TO_POINTER(tid)));
            thread_read_name(process, thread, tid);
        }
        struct state_reading reading = read_task_state(process, tid);
        reading.time_ns = thread->swept_end.time_ns;
        thread_decoder_add_observation(thread->decoder, reading);
    }
}
