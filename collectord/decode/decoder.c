/* Creating and freeing decoders. */
#include "collectord/decode/output.h"
#include "collectord/decode/stack.h"
#include "collectord/decode/stack_traces.h"
#include "collectord/decode/states.h"

struct decode_context *decode_context_new(void)
{
    struct decode_context *context = g_new0(struct decode_context, 1);
    g_mutex_init(&context->mutex);
    return context;
}

void decode_context_free(struct decode_context *context)
{
    g_queue_clear_full(&context->fork_stacks, g_free);
    g_mutex_clear(&context->mutex);
    g_free(context);
}

void decode_context_set_tick_rate(struct decode_context *context, uint64_t tick_rate)
{
    context->tick_rate = tick_rate;
}

struct process_decoder *process_decoder_new(struct decode_context *context,
                                            struct process_decoder_settings settings)
{
    struct process_decoder *process = g_new(struct process_decoder, 1);
    *process = (struct process_decoder){
        .context = context,
        .settings = settings,
        .cost_model = cost_model_new(settings.tracer_costs),
        .suspended_frames = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .short_tag_sites = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        .waiting_threads = g_sequence_new(NULL),
    };
    g_mutex_init(&process->mutex);
    return process;
}

void process_decoder_free(struct process_decoder *process)
{
    cost_model_free(process->cost_model);
    g_hash_table_unref(process->suspended_frames);
    g_array_unref(process->short_tag_sites);
    g_sequence_free(process->waiting_threads);
    g_mutex_clear(&process->mutex);
    g_free(process);
}

void process_decoder_abort(struct process_decoder *process)
{
    process->is_aborted = true;
}

void process_decoder_add_short_tag(struct process_decoder *process, uint16_t short_tag,
                                   uint32_t site_number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->mutex);
    GArray *sites = process->short_tag_sites;
    g_array_set_size(sites, MAX(sites->len, short_tag + 1U));
    g_array_index(sites, uint32_t, short_tag) = site_number;
}

struct thread_decoder *thread_decoder_new(struct process_decoder *process,
                                          struct thread_decoder_settings settings)
{
    struct thread_decoder *thread = g_new(struct thread_decoder, 1);
    *thread = (struct thread_decoder){
        .process = process,
        .context = process->context,
        .serial = settings.serial,
        .stack_top = settings.stack_top,
        .position.next_event = settings.next_event,
        .is_stack_complete = !settings.next_event,
        .next_chunk_ns = settings.start_ns,
        .call_histories = g_array_new(FALSE, TRUE, sizeof(struct call_history)),
    };
    stack_init(thread);
    return thread;
}

void thread_decoder_finish(struct thread_decoder *thread, enum op_kind pop_kind, uint64_t ended_ns,
                           uint64_t now_ns)
{
    thread_decoder_bound_last_records(thread, (struct buffer_sample){});
    if (has_short_records(thread) && !get_stack_depth(thread) && ended_ns)
        output_append_op(thread, OP_CLOCK, ended_ns);
    states_estimate_end(thread, ended_ns);
    stack_pop_all(thread, pop_kind, ended_ns);
    thread_decoder_flush(thread);
    output_resume(thread, ended_ns ? ended_ns : now_ns);
    output_add_result(thread, (struct decode_result){
                                  .kind = DECODE_THREAD_END,
                                  .time_ns = ended_ns ? MAX(ended_ns, thread->next_chunk_ns) : 0});
    stack_free(thread);
    stack_traces_clear(&thread->stack_traces);
    g_clear_pointer(&thread->samples, g_array_unref);
    g_array_unref(thread->call_histories);
    g_clear_pointer(&thread->library_functions, g_hash_table_unref);
    g_free(thread);
}

struct decode_position thread_decoder_get_position(const struct thread_decoder *thread)
{
    return thread->position;
}

const struct stack_frame *thread_decoder_get_stack(const struct thread_decoder *thread,
                                                   size_t *depth)
{
    *depth = get_stack_depth(thread);
    return thread->root + 1;
}
