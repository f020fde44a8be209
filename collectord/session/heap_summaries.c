#include "collectord/session/heap_summaries.h"

#include "collectord/heap/heap_tracker.h"
#include "collectord/session/mapping.h"
#include "collectord/session/services.h"
#include "schema/store/interval_rows.h"

/* Counts of queued heap events, of 32 bytes each. */
enum {
    FLUSH_THRESHOLD = 1 << 18,       /* over all processes */
    MIN_FLUSHED_EVENTS = 1 << 12,    /* a process with fewer waits for the collector's tick */
    MAX_QUEUED_PER_PROCESS = 1 << 20 /* more are applied even if earlier events may still come */
};

static void submit_summary(void *context, uint64_t start_ns, uint64_t end_ns, GBytes *data)
{
    struct process *process = context;
    struct interval_entry interval = {process->entry.uuid, INTERVAL_HEAP, start_ns, end_ns, data};
    pipeline_submit(process->collector->pipeline, (struct job){.kind = JOB_INTERVAL_SUMMARY,
                                                               .interval = interval,
                                                               .account = process->queue_account});
}

static struct heap_tracker *get_or_create_tracker(struct process *process)
{
    if (!process->heap_tracker)
        process->heap_tracker = heap_tracker_new((struct summary_sink){submit_summary, process});
    return process->heap_tracker;
}

void heap_summaries_add_module(struct process *process, const struct heap_sites *sites)
{
    /* Pairing allocations with frees takes every event. */
    if (sites && process->entry.sample <= 1)
        heap_tracker_add_module(get_or_create_tracker(process), sites);
}

void heap_summaries_restore(struct process *process, struct store *store, int64_t process_id)
{
    int64_t run = store_run(store, "SELECT run FROM processes WHERE id = ?", "i", process_id);
    g_autoptr(GArray) rows = interval_rows_list(store, run, INTERVAL_HEAP);
    uint64_t end_ns = 0;
    for (size_t i = 0; i < rows->len; i++) {
        const struct interval_row *row = &g_array_index(rows, struct interval_row, i);
        g_autoptr(GBytes) data =
            row->process == process_id ? interval_row_read(store, row->id) : NULL;
        if (!data)
            continue;
        live_heap_restore(heap_tracker_get_heap(get_or_create_tracker(process)), data);
        end_ns = row->end_ns;
    }
    /* The frees of those blocks cannot be matched, as if they happened in a gap. */
    heap_summaries_add_gap(process, end_ns + 1);
}

static void release_events(struct process *process, uint64_t time_ns)
{
    process->collector->queued_heap_events -= heap_tracker_count_queued(process->heap_tracker);
    heap_tracker_release(process->heap_tracker, time_ns);
    process->collector->queued_heap_events += heap_tracker_count_queued(process->heap_tracker);
    collector_send_heartbeat(process->collector); /* a full queue takes tens of milliseconds */
}

void heap_summaries_add_chunk(struct process *process, uint32_t serial, const struct chunk *chunk)
{
    struct heap_tracker *tracker = process->heap_tracker;
    if (!tracker)
        return;
    struct collector *collector = process->collector;
    collector->queued_heap_events -= heap_tracker_count_queued(tracker);
    heap_tracker_add_chunk(tracker, serial, chunk);
    collector->queued_heap_events += heap_tracker_count_queued(tracker);
    const struct mapping_header *header = mappings_get_header(process->mappings);
    bool is_single_threaded = header && header->slot_count <= 1;
    bool is_full = heap_tracker_count_queued(tracker) > MAX_QUEUED_PER_PROCESS;
    /* An allocation that arrives after its free has been applied would look like a leak. */
    if (is_full && !is_single_threaded)
        heap_tracker_add_gap(tracker, convert_to_wall_time(get_monotonic_ns() + process->skew_ns,
                                                           process->wall_offset_ns));
    if (is_full || is_single_threaded)
        release_events(process, chunk->end_ns);
    collector->is_reap_requested |= heap_summaries_need_flush(process);
}

void heap_summaries_add_gap(struct process *process, uint64_t end_ns)
{
    if (process->heap_tracker)
        heap_tracker_add_gap(process->heap_tracker, end_ns);
}

void heap_summaries_end_thread(struct process *process, uint32_t serial)
{
    if (process->heap_tracker)
        heap_tracker_end_thread(process->heap_tracker, serial);
}

bool heap_summaries_need_flush(const struct process *process)
{
    return process->heap_tracker && process->collector->queued_heap_events > FLUSH_THRESHOLD &&
           heap_tracker_count_queued(process->heap_tracker) > MIN_FLUSHED_EVENTS;
}

void heap_summaries_flush(struct process *process, uint64_t time_ns)
{
    if (!process->heap_tracker)
        return;
    release_events(process, time_ns);
    live_heap_flush(heap_tracker_get_heap(process->heap_tracker));
}

void heap_summaries_finish(struct process *process)
{
    heap_summaries_flush(process, UINT64_MAX);
    if (process->heap_tracker && process->entry.ended_ns)
        live_heap_end(heap_tracker_get_heap(process->heap_tracker), process->entry.ended_ns);
    g_clear_pointer(&process->heap_tracker, heap_tracker_free);
}
