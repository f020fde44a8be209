#include "collectord/session/admission.h"

static bool is_enabled(const struct collector *collector)
{
    return collector->settings.pipeline.has_admission_control;
}

bool admission_is_backlogged(const struct process *process)
{
    return is_enabled(process->collector) &&
           !pipeline_has_capacity(process->collector->pipeline, process->queue_account);
}

bool admission_defer_collection(struct process *process)
{
    bool is_deferred =
        is_enabled(process->collector) &&
        (admission_is_backlogged(process) || !decode_group_is_empty(&process->decode_group));
    if (is_deferred)
        g_hash_table_add(process->collector->deferred_processes, process);
    else
        g_hash_table_remove(process->collector->deferred_processes, process);
    return is_deferred;
}

bool connection_is_throttled(const struct connection *connection)
{
    const struct process *process = connection->process;
    return process && is_enabled(process->collector) &&
           (admission_is_backlogged(process) ||
            !decode_group_has_capacity(&process->decode_group) ||
            g_hash_table_contains(process->collector->deferred_processes, process));
}
