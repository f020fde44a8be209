/* Decodes the stack switches of a process's threads in order of time.
 *
 * A fiber that one thread suspends may resume in another, which needs the frames that the first has
 * saved. But the threads' buffers arrive in no common order. So a thread that reaches a switch
 * waits, and its input is queued, until the caller has submitted all threads' records up to the
 * time of that switch. */
#include "collectord/decode/batches.h"
#include "collectord/decode/output.h"
#include "proto/mapping.h"

#include <inttypes.h>

enum {
    RELEASE_SOON_BYTES = 1 << 20, /* queued in one process */
    MAX_PENDING_BYTES = 32 << 20, /* queued in all; past it, switches are decoded at once */
};

/* The size of an invalid batch is clamped here, and rejected when the batch is decoded. */
static size_t get_records_size(const struct thread_input *input)
{
    return MIN(input->batch.size, sizeof((struct buffer *)NULL)->records);
}

static void account_bytes(struct process_decoder *process, const struct thread_input *input,
                          int sign)
{
    size_t bytes = sign * (sizeof *input + get_records_size(input));
    process->pending_bytes += bytes;
    process->context->pending_bytes += bytes;
}

static void enqueue_input(struct thread_decoder *thread, const struct thread_input *input)
{
    struct thread_input *copy = g_memdup2(input, sizeof *input);
    copy->batch.records = g_memdup2(input->batch.records, get_records_size(input));
    g_queue_push_tail(&thread->pending_inputs, copy);
    account_bytes(thread->process, copy, 1);
}

static int compare_switch_times(const void *left, const void *right, void *)
{
    const struct thread_decoder *a = left, *b = right;
    return (a->switch_ns > b->switch_ns) - (a->switch_ns < b->switch_ns);
}

/* False if the thread has reached a switch and now waits, with `input` unfinished. */
static bool decode_input(struct thread_decoder *thread, const struct thread_input *input)
{
    struct process_decoder *process = thread->process;
    GError *error = NULL;
    if (process->is_aborted)
        return true;
    if (input->time_ns) {
        count_lost_events(thread, input->executed_events, input->time_ns);
    } else if (!decode_batch(thread, &input->batch, &error)) {
        g_prefix_error(&error, "thread %u, batch %" PRIu64 ": ", thread->serial,
                       input->batch.sequence);
        output_add_result(thread, (struct decode_result){.kind = DECODE_ERROR, .error = error});
        process->is_aborted = true;
    }
    if (!thread->switch_ns)
        return true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->mutex);
    g_sequence_insert_sorted(process->waiting_threads, thread, compare_switch_times, NULL);
    return false;
}

void thread_decoder_submit(struct thread_decoder *thread, const struct thread_input *input)
{
    if (thread->switch_ns || !decode_input(thread, input))
        enqueue_input(thread, input);
    else if (input->is_last)
        thread_decoder_finish(thread, OP_END, input->time_ns, input->time_ns);
}

void process_decoder_set_multithreaded(struct process_decoder *process, bool is_multithreaded)
{
    process->is_multithreaded = is_multithreaded;
}

bool process_decoder_needs_release(const struct process_decoder *process)
{
    return process->pending_bytes > RELEASE_SOON_BYTES;
}

bool process_decoder_is_queue_full(const struct process_decoder *process)
{
    return process->pending_bytes && process->context->pending_bytes > MAX_PENDING_BYTES;
}

/* Decodes the thread's queued input until it must wait again. */
static void resume_thread(struct thread_decoder *thread)
{
    uint64_t ended_ns = 0;
    thread->switch_ns = 0;
    for (struct thread_input *input; (input = g_queue_peek_head(&thread->pending_inputs));) {
        if (!ended_ns && !decode_input(thread, input))
            return;
        if (input->is_last)
            ended_ns = input->time_ns;
        account_bytes(thread->process, input, -1);
        g_free((void *)input->batch.records);
        g_free(g_queue_pop_head(&thread->pending_inputs));
    }
    if (ended_ns)
        thread_decoder_finish(thread, OP_END, ended_ns, ended_ns);
}

/* The waiting thread with the earliest switch, or null if that is after `time_ns`. */
static struct thread_decoder *peek_thread(const struct process_decoder *process, uint64_t time_ns)
{
    GSequenceIter *first = g_sequence_get_begin_iter(process->waiting_threads);
    struct thread_decoder *thread = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
    return thread && thread->switch_ns <= time_ns ? thread : NULL;
}

void process_decoder_release(struct process_decoder *process, uint64_t time_ns)
{
    for (struct thread_decoder *thread; (thread = peek_thread(process, time_ns));) {
        g_sequence_remove(g_sequence_get_begin_iter(process->waiting_threads));
        const struct thread_decoder *next = peek_thread(process, time_ns);
        process->watermark_ns = next ? next->switch_ns : time_ns;
        resume_thread(thread);
    }
    process->watermark_ns = 0;
}
