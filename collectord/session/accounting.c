#include "collectord/session/accounting.h"

#include "collectord/session/counters.h"
#include "collectord/session/process.h"
#include "collectord/session/threads.h"

#include <inttypes.h>

/* Adds a gap that counts no events, since the previous one or the start of `process`. */
static void add_shortage_gap(struct process *process, uint64_t end_ns)
{
    static const struct {
        Instr__Shortage shortage;
        enum gap_reason reason;
    } causes[] = {
        {INSTR__SHORTAGE__SHORTAGE_FILE_SIZE, GAP_FILE_SIZE_LIMIT},
        {INSTR__SHORTAGE__SHORTAGE_ADDRESS_SPACE, GAP_ADDRESS_SPACE_LIMIT},
        {INSTR__SHORTAGE__SHORTAGE_DESCRIPTORS, GAP_NO_DESCRIPTORS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (!(process->shortages & causes[i].shortage))
            continue;
        process_add_gap(process, 0, MAX(process->entry.started_ns, process->shortage_gap_end_ns),
                        end_ns, 0, causes[i].reason);
        process->shortage_gap_end_ns = end_ns;
        return;
    }
}

void accounting_finish(struct process *process, uint64_t end_ns)
{
    if (!process->has_final_thread_list || process->shortages & INSTR__SHORTAGE__SHORTAGE_COUNTERS)
        add_shortage_gap(process, end_ns);
}

void accounting_reconcile(struct process *process, uint64_t accounted_events,
                          uint64_t executed_events)
{
    uint64_t now_ns = process_get_now_ns(process);
    if (executed_events > accounted_events)
        process_add_gap(
            process, 0, process->reconciled_ns, now_ns, executed_events - accounted_events,
            process->shortages & INSTR__SHORTAGE__SHORTAGE_ADDRESS_SPACE ? GAP_ADDRESS_SPACE_LIMIT
                                                                         : GAP_UNDELIVERED);
    process->reconciled_ns = now_ns;
}

bool accounting_apply_thread_list(struct process *process, const Instr__ThreadList *list,
                                  GError **error)
{
    if (list->events > MAX_EVENTS || list->retired_events > list->events)
        return fail(error,
                    "invalid thread list: retired_events=%" PRIu64 ", events=%" PRIu64
                    " (maximum %" PRIu64 ")",
                    list->retired_events, list->events, MAX_EVENTS);
    threads_release_inputs(process, UINT64_MAX);
    uint32_t new_shortages = list->shortages & ~process->shortages;
    process->shortages = list->shortages;
    process->has_final_thread_list = list->is_final;
    if (new_shortages & INSTR__SHORTAGE__SHORTAGE_COUNTERS)
        add_shortage_gap(process, process_get_now_ns(process));
    g_autoptr(GHashTable) live_serials = g_hash_table_new(NULL, NULL);
    g_hash_table_add(live_serials, GUINT_TO_POINTER(COUNTERS_SERIAL));
    for (size_t i = 0; i < list->n_threads; i++)
        g_hash_table_add(live_serials, GUINT_TO_POINTER(list->threads[i]));
    uint64_t live_thread_events = 0;
    g_autoptr(GList) threads = g_hash_table_get_values(process->threads);
    for (const GList *link = threads; link; link = link->next) {
        struct thread *thread = link->data;
        if (g_hash_table_contains(live_serials, GUINT_TO_POINTER(thread->entry.key.serial)))
            live_thread_events += thread_decoder_get_position(thread->decoder).next_event;
        else /* any end time before its last event stands for the time of that event */
            thread_finish(process, thread, OP_TRUNCATED, 1);
    }
    accounting_reconcile(process, process->accounted_events - live_thread_events,
                         list->retired_events);
    process->executed_events = MAX(process->executed_events, list->events);
    process->has_thread_list = true;
    return true;
}
