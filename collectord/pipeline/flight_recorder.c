#include "collectord/pipeline/flight_recorder.h"

#include "collectord/base/clock.h"
#include "common/units.h"

/* Other threads' chunks that cover the moment of a snapshot arrive within this. */
#define MAX_CHUNK_DELAY_NS (5 * NS_PER_SECOND)

struct recent_snapshot {
    struct snapshot snapshot;
    uint64_t taken_ns; /* monotonic */
};

struct flight_recorder {
    uint64_t window_ns, max_bytes, bytes;
    GQueue retained;          /* jobs with data and no summary, oldest first */
    GHashTable *thresholds;   /* function key -> ns */
    GArray *recent_snapshots; /* struct recent_snapshot, one per process */
};

struct flight_recorder *flight_recorder_new(uint64_t window_ns, uint64_t max_bytes)
{
    struct flight_recorder *recorder = g_new0(struct flight_recorder, 1);
    recorder->window_ns = window_ns;
    recorder->max_bytes = max_bytes;
    recorder->thresholds = g_hash_table_new(NULL, NULL);
    recorder->recent_snapshots = g_array_new(FALSE, FALSE, sizeof(struct recent_snapshot));
    return recorder;
}

void flight_recorder_free(struct flight_recorder *recorder)
{
    flight_recorder_expire(recorder, true);
    g_hash_table_unref(recorder->thresholds);
    g_array_unref(recorder->recent_snapshots);
    g_free(recorder);
}

uint64_t flight_recorder_get_bytes(const struct flight_recorder *recorder)
{
    return recorder->bytes;
}

static size_t get_job_bytes(const struct job *job)
{
    return sizeof *job + g_bytes_get_size(job->chunk.data) + g_bytes_get_size(job->chunk.filter);
}

static bool covers_chunk(const struct flight_recorder *recorder, const struct snapshot *snapshot,
                         const struct chunk_entry *chunk)
{
    return (snapshot->is_global || uuid_equals(&snapshot->process, &chunk->thread.process)) &&
           chunk->start_ns <= snapshot->record.time_ns &&
           chunk->end_ns + recorder->window_ns >= snapshot->record.time_ns;
}

/* Appends the job that lists the snapshot for `instr-query snapshots`. */
static void record_snapshot(const struct flight_recorder *recorder, struct uuid process,
                            struct snapshot_record record, GQueue *output)
{
    record.from_ns = record.time_ns - MIN(recorder->window_ns, record.time_ns);
    struct interval_entry entry = {process, INTERVAL_SNAPSHOTS, record.time_ns, record.time_ns,
                                   snapshot_record_encode(&record)};
    g_queue_push_tail(output,
                      job_new((struct job){.kind = JOB_INTERVAL_SUMMARY, .interval = entry}));
}

/* A global snapshot follows one of each live process, so it is recorded only for the others that
 * it stores chunks of. */
static void take_snapshot(struct flight_recorder *recorder, struct snapshot snapshot,
                          GQueue *output)
{
    g_autoptr(GHashTable) recorded = g_hash_table_new(uuid_hash, uuid_equals);
    for (size_t i = 0; snapshot.is_global && i < recorder->recent_snapshots->len; i++) {
        struct snapshot *recent =
            &g_array_index(recorder->recent_snapshots, struct recent_snapshot, i).snapshot;
        if (recent->record.cause == SNAPSHOT_BY_CONTROL)
            g_hash_table_add(recorded, &recent->process);
    }
    if (!snapshot.is_global)
        record_snapshot(recorder, snapshot.process, snapshot.record, output);
    for (GList *link = recorder->retained.head, *next; link; link = next) {
        next = link->next;
        struct job *job = link->data;
        if (covers_chunk(recorder, &snapshot, &job->chunk)) {
            recorder->bytes -= get_job_bytes(job);
            g_queue_unlink(&recorder->retained, link);
            g_queue_push_tail_link(output, link);
            if (snapshot.is_global && g_hash_table_add(recorded, &job->chunk.thread.process))
                record_snapshot(recorder, job->chunk.thread.process, snapshot.record, output);
        }
    }
    for (size_t i = recorder->recent_snapshots->len; i--;) {
        const struct recent_snapshot *old =
            &g_array_index(recorder->recent_snapshots, struct recent_snapshot, i);
        bool is_same_process = uuid_equals(&old->snapshot.process, &snapshot.process);
        if (is_same_process) /* threads are read in no common order */
            snapshot.record.time_ns = MAX(snapshot.record.time_ns, old->snapshot.record.time_ns);
        if (is_same_process || get_monotonic_ns() - old->taken_ns > MAX_CHUNK_DELAY_NS)
            g_array_remove_index_fast(recorder->recent_snapshots, i);
    }
    struct recent_snapshot recent = {snapshot, get_monotonic_ns()};
    g_array_append_val(recorder->recent_snapshots, recent);
}

/* Describes the last call that ran over its threshold. If there is none, `time_ns` is 0. */
static struct snapshot_record find_last_slow_call(const struct flight_recorder *recorder,
                                                  const struct summary *summary)
{
    struct snapshot_record last = {};
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (void *key, *value, *threshold; g_hash_table_iter_next(&entries, &key, &value);) {
        const struct function_summary *entry = value;
        if (!g_hash_table_lookup_extended(recorder->thresholds, key, NULL, &threshold))
            continue;
        for (const struct slow_call *call = entry->slowest;
             call < entry->slowest + entry->slow_count; call++)
            if (call->duration_ns > (uint64_t)threshold &&
                call->start_ns + call->duration_ns > last.time_ns)
                last = (struct snapshot_record){
                    SNAPSHOT_BY_SLOW_CALL, call->start_ns + call->duration_ns,
                    .function = entry->function, .threshold_ns = (uint64_t)threshold,
                    .duration_ns = call->duration_ns};
    }
    return last;
}

void flight_recorder_expire(struct flight_recorder *recorder, bool expires_all)
{
    /* A snapshot is noticed a little after its time, and still needs the whole window. */
    uint64_t now_ns = get_monotonic_ns(), longest_ns = recorder->window_ns + MAX_CHUNK_DELAY_NS;
    for (const struct job *oldest; (oldest = g_queue_peek_head(&recorder->retained));) {
        if (!expires_all && recorder->bytes <= recorder->max_bytes &&
            now_ns - oldest->retained_ns <= longest_ns)
            return;
        recorder->bytes -= get_job_bytes(oldest);
        job_free(g_queue_pop_head(&recorder->retained));
    }
}

static void retain_chunk(struct flight_recorder *recorder, struct job *job)
{
    struct job *retained = job_new(
        (struct job){.kind = JOB_CHUNK, .chunk = job->chunk, .retained_ns = get_monotonic_ns()});
    retained->chunk.summary = NULL;
    job->chunk.data = job->chunk.filter = NULL;
    recorder->bytes += get_job_bytes(retained);
    g_queue_push_tail(&recorder->retained, retained);
    flight_recorder_expire(recorder, false);
}

static void filter_chunk(struct flight_recorder *recorder, struct job *job, GQueue *output)
{
    struct snapshot_record slow_call = find_last_slow_call(recorder, job->chunk.summary);
    if (slow_call.time_ns)
        take_snapshot(recorder, (struct snapshot){false, job->chunk.thread.process, slow_call},
                      output);
    for (size_t i = 0; i < recorder->recent_snapshots->len; i++)
        if (covers_chunk(
                recorder,
                &g_array_index(recorder->recent_snapshots, struct recent_snapshot, i).snapshot,
                &job->chunk))
            return;
    retain_chunk(recorder, job);
}

void flight_recorder_filter_job(struct flight_recorder *recorder, struct job *job, GQueue *output)
{
    if (job->kind == JOB_CHUNK)
        filter_chunk(recorder, job, output);
    else if (job->kind == JOB_SNAPSHOT)
        take_snapshot(recorder, job->snapshot, output);
    for (size_t i = 0; job->kind == JOB_MODULE && i < job->triggers->len; i++) {
        const struct function_trigger *trigger =
            &g_array_index(job->triggers, struct function_trigger, i);
        g_hash_table_insert(recorder->thresholds, (void *)trigger->function,
                            (void *)trigger->threshold_ns);
    }
    g_queue_push_tail(output, job);
}
