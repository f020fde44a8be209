#include "collectord/session/snapshot_triggers.h"

#include "collectord/session/idle_threads.h"
#include "collectord/session/process.h"
#include "collectord/session/threads.h"
#include "common/demangle/function_match.h"

GArray *triggers_match_module(struct collector *collector, const struct module *module)
{
    const GArray *triggers = collector->settings.triggers;
    GArray *matches = g_array_new(FALSE, FALSE, sizeof(struct function_trigger));
    for (size_t i = 0; i < module->table->n_functions; i++) {
        const Instr__Function *function = module->table->functions[i];
        struct function_trigger lowest = {module->function_keys[i], UINT64_MAX};
        for (size_t k = 0; k < triggers->len; k++) {
            const struct snapshot_trigger *trigger =
                &g_array_index(triggers, struct snapshot_trigger, k);
            if (match_function(trigger->pattern, function->name,
                               module->table->files[function->file]))
                lowest.threshold_ns = MIN(lowest.threshold_ns, trigger->threshold_ns);
        }
        if (lowest.threshold_ns == UINT64_MAX)
            continue;
        g_array_append_val(matches, lowest);
        g_hash_table_insert(collector->thresholds, (void *)lowest.function,
                            (void *)lowest.threshold_ns);
    }
    return matches;
}

void process_take_snapshot_with_stacks(struct process *process, struct snapshot_record record)
{
    idle_threads_observe(process, true);
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (struct thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        size_t depth;
        thread_decoder_get_stack(thread->decoder, &depth);
        if (depth)
            thread_decoder_advance_clock(thread->decoder, record.time_ns);
        thread_decoder_flush(thread->decoder);
        threads_submit_results(process);
    }
    process_take_snapshot(process, record);
}

/* Describes an open call that has passed its threshold. If there is none, `time_ns` is 0. */
static struct snapshot_record find_new_slow_call(const struct process *process,
                                                 const struct thread *thread, uint64_t time_ns)
{
    size_t depth;
    const struct stack_frame *frames = thread_decoder_get_stack(thread->decoder, &depth);
    for (const struct stack_frame *frame = frames; frame < frames + depth; frame++) {
        void *threshold_ns;
        if (!frame->start_ns ||
            !g_hash_table_lookup_extended(process->collector->thresholds, (void *)frame->function,
                                          NULL, &threshold_ns))
            continue;
        uint64_t due_ns = frame->start_ns + (uint64_t)threshold_ns;
        if (due_ns > process->triggers_checked_ns && due_ns <= time_ns)
            return (struct snapshot_record){
                SNAPSHOT_BY_OPEN_CALL, time_ns, .function = frame->function,
                .threshold_ns = (uint64_t)threshold_ns, .duration_ns = time_ns - frame->start_ns};
    }
    return (struct snapshot_record){};
}

void triggers_check(struct process *process, uint64_t time_ns)
{
    if (!g_hash_table_size(process->collector->thresholds))
        return;
    struct snapshot_record record = {};
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (struct thread *thread;
         !record.time_ns && g_hash_table_iter_next(&threads, NULL, (void **)&thread);)
        record = find_new_slow_call(process, thread, time_ns);
    process->triggers_checked_ns = time_ns;
    if (record.time_ns)
        process_take_snapshot_with_stacks(process, record);
}
