#include "collectord/session/threads.h"

#include "collectord/session/heap_summaries.h"
#include "collectord/session/lock_summaries.h"
#include "collectord/session/process.h"

enum { MAX_THREADS = 2 * MAPPING_MAX_SLOTS };

static void submit_thread(struct process *process, const struct thread *thread, bool is_first)
{
    process_submit_job(
        process, (struct job){.kind = JOB_THREAD, .thread = thread->entry, .is_first = is_first});
}

struct thread *thread_find(const struct process *process, uint32_t serial)
{
    return g_hash_table_lookup(process->threads, GUINT_TO_POINTER(serial));
}

struct thread *thread_new(struct process *process, struct thread_entry entry,
                          struct thread_decoder_settings settings)
{
    struct thread *thread = g_new0(struct thread, 1);
    thread->entry = entry;
    thread->entry.key = (struct thread_key){process->entry.uuid, settings.serial};
    thread->decoder = thread_decoder_new(process->decoder, settings);
    thread->decode_queue =
        (struct decode_queue){.group = &process->decode_group, .decoder = thread->decoder};
    g_hash_table_insert(process->threads, GUINT_TO_POINTER(settings.serial), thread);
    return thread;
}

/* `bytes` need not be terminated or UTF-8. Returns whether the name has changed. */
static bool set_name(struct thread *thread, const char *bytes, size_t size)
{
    char name[sizeof thread->entry.name] = "";
    memcpy(name, bytes, strnlen(bytes, MIN(size, sizeof name - 1)));
    for (const char *invalid; !g_utf8_validate(name, -1, &invalid);)
        name[invalid - name] = '?';
    bool has_changed = strcmp(name, thread->entry.name) != 0;
    memcpy(thread->entry.name, name, sizeof name);
    return has_changed;
}

struct thread *thread_get_or_create(struct process *process, uint32_t serial,
                                    const struct thread_info *info, GError **error)
{
    struct thread *thread = thread_find(process, serial);
    bool is_new = !thread, has_changed = is_new;
    if (!thread && !serial) {
        fail(error, "thread serial is 0, expected 1 or more");
        return NULL;
    }
    if (!thread && g_hash_table_size(process->threads) == MAX_THREADS) {
        fail(error, "too many threads: the maximum is %d", MAX_THREADS);
        return NULL;
    }
    if (!thread) {
        uint64_t started_ns = process_get_wall_time(process, info->started_ns);
        thread = thread_new(
            process,
            (struct thread_entry){
                .tid = info->tid, .stack_top = info->stack_top, .started_ns = started_ns},
            (struct thread_decoder_settings){
                .serial = serial, .stack_top = info->stack_top, .start_ns = started_ns});
    }
    /* An unchanged report may be older than the name that thread_refresh_name found. */
    if (memcmp(thread->reported_name, info->name, sizeof info->name) != 0) {
        memcpy(thread->reported_name, info->name, sizeof info->name);
        has_changed |= set_name(thread, info->name, sizeof info->name);
    }
    if (has_changed)
        submit_thread(process, thread, is_new);
    return thread;
}

void thread_read_name(struct process *process, struct thread *thread, uint32_t tid)
{
    g_autofree char *name = NULL;
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%u/comm", (int)process->entry.pid, tid);
    if (g_file_get_contents(path, &name, NULL, NULL) && set_name(thread, name, strcspn(name, "\n")))
        submit_thread(process, thread, false);
}

void thread_refresh_name(struct process *process, struct thread *thread)
{
    if (process->namespace_pid == process->entry.pid && process->connection)
        thread_read_name(process, thread, thread->entry.tid);
}

static void submit_chunk(struct process *process, struct thread *thread, struct chunk *chunk)
{
    usage_meter_add_chunk(&process->usage, chunk);
    lock_summaries_add_chunk(process, thread->entry.key.serial, chunk);
    heap_summaries_add_chunk(process, thread->entry.key.serial, chunk);
    const struct pipeline_settings *settings = &process->collector->settings.pipeline;
    bool may_be_dropped =
        settings->flight_ns || settings->retention.max_bytes || settings->retention.max_age_ns;
    process_submit_job(process, (struct job){.kind = JOB_CHUNK,
                                             .chunk.thread = thread->entry.key,
                                             .chunk.sequence = thread->next_chunk_sequence++,
                                             .chunk.may_be_dropped = may_be_dropped,
                                             .raw_chunk = chunk,
                                             .on_encoded = mode_decisions_make_callback(
                                                 process->modes.decisions)});
}

static void submit_result(struct process *process, const struct decode_result *result)
{
    struct thread *thread = thread_find(process, result->serial);
    switch (result->kind) {
    case DECODE_EVENTS:
        process_count_received(process, result->event_count);
        break;
    case DECODE_CHUNK:
        submit_chunk(process, thread, result->chunk);
        break;
    case DECODE_GAP:
        lock_summaries_end_thread(process, result->serial, result->start_ns);
        process_add_gap(process, result->serial, result->start_ns, result->time_ns,
                        result->event_count, result->reason);
        break;
    case DECODE_SNAPSHOT:
        process_take_snapshot(
            process, (struct snapshot_record){SNAPSHOT_BY_PROGRAM, .time_ns = result->time_ns});
        break;
    case DECODE_THREAD_END:
        lock_summaries_end_thread(process, result->serial, result->time_ns);
        heap_summaries_end_thread(process, result->serial);
        if ((thread->entry.ended_ns = result->time_ns))
            submit_thread(process, thread, false);
        g_hash_table_remove(process->threads, GUINT_TO_POINTER(result->serial));
        break;
    case DECODE_ERROR:
        process_reject(process, result->error->message);
        g_error_free(result->error);
        break;
    }
}

void threads_submit_results(struct process *process)
{
    for (struct decode_result result; process_decoder_next_result(process->decoder, &result);)
        submit_result(process, &result);
}

void threads_wait_for_decoders(struct process *process)
{
    decode_group_wait_until_empty(&process->decode_group);
    threads_submit_results(process);
}

static void update_decoder_settings(struct process *process)
{
    struct collector *collector = process->collector;
    const struct mapping_header *header = process_get_header(process);
    decode_context_set_tick_rate(collector->decode_context, tick_clock_get_rate(&collector->clock));
    process_decoder_set_multithreaded(process->decoder, header && header->slot_count > 1);
}

void threads_take_results(struct process *process)
{
    threads_submit_results(process);
    if (process_decoder_is_queue_full(process->decoder))
        threads_release_inputs(process, UINT64_MAX);
    process->collector->is_reap_requested |= process_decoder_needs_release(process->decoder);
}

/* The thread's new struct buffer_sample, with times of the process; or null. */
static GArray *take_samples(struct process *process, const struct thread *thread)
{
    GArray *samples =
        sampled_process_take_samples(process->modes.sampled_process, thread->entry.key.serial);
    for (size_t i = 0; samples && i < samples->len; i++) {
        struct buffer_sample *sample = &g_array_index(samples, struct buffer_sample, i);
        sample->time_ns = process_get_wall_time(process, sample->time_ns + process->skew_ns);
    }
    return samples;
}

void thread_queue_batch(struct process *process, struct thread *thread, struct batch batch,
                        void *allocation)
{
    update_decoder_settings(process);
    g_hash_table_add(process->collector->decoding_processes, process);
    decode_queue_push(&thread->decode_queue, batch, allocation, take_samples(process, thread));
    threads_take_results(process);
}

void thread_submit_inputs(struct process *process, struct thread *thread,
                          const struct thread_input *inputs, size_t count)
{
    uint32_t serial = thread->entry.key.serial;
    update_decoder_settings(process);
    decode_queue_wait_until_empty(&thread->decode_queue);
    /* The samples of an idle thread stay in the sampler, which merges them. */
    if (inputs->batch.size)
        decode_queue_add_samples(&thread->decode_queue, take_samples(process, thread));
    for (size_t i = 0; i < count && (thread = thread_find(process, serial)); i++) {
        thread_decoder_submit(thread->decoder, &inputs[i]);
        threads_take_results(process);
    }
}

void threads_release_inputs(struct process *process, uint64_t time_ns)
{
    threads_wait_for_decoders(process);
    update_decoder_settings(process);
    process_decoder_release(process->decoder, time_ns);
    threads_submit_results(process);
}

void threads_pop_disabled(struct process *process, uint64_t time_ns)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (struct thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);)
        thread_decoder_pop_disabled(thread->decoder, time_ns);
    threads_submit_results(process);
}

void thread_finish(struct process *process, struct thread *thread, enum op_kind pop_kind,
                   uint64_t ended_ns)
{
    thread_decoder_finish(thread->decoder, pop_kind, ended_ns, process_get_now_ns(process));
    threads_submit_results(process);
}
