#include "collectord/session/unwritten_processes.h"

struct unwritten_process {
    struct uuid uuid, family, run;
    uint64_t job_count; /* up to and including the job of its row */
};

GHashTable *unwritten_processes_new(void)
{
    return g_hash_table_new_full(uuid_hash, uuid_equals, NULL, g_free);
}

void unwritten_processes_add(const struct process *process)
{
    struct unwritten_process *added = g_new(struct unwritten_process, 1);
    *added =
        (struct unwritten_process){process->entry.uuid, process->entry.family, process->entry.run,
                                   pipeline_get_job_count(process->collector->pipeline)};
    g_hash_table_replace(process->collector->unwritten_processes, &added->uuid, added);
}

static gboolean is_written(void *, void *data, void *pipeline)
{
    const struct unwritten_process *process = data;
    return pipeline_has_completed(pipeline, process->job_count);
}

void unwritten_processes_expire(struct collector *collector)
{
    g_hash_table_foreach_remove(collector->unwritten_processes, is_written, collector->pipeline);
}

void unwritten_processes_flush(struct collector *collector, const struct uuid *uuid)
{
    struct unwritten_process *process = g_hash_table_lookup(collector->unwritten_processes, uuid);
    if (process && !is_written(NULL, process, collector->pipeline))
        pipeline_flush(collector->pipeline);
}

static gboolean is_in_family(void *, void *data, void *family)
{
    const struct unwritten_process *process = data;
    return uuid_equals(&process->family, family);
}

const struct uuid *unwritten_processes_find_run(const struct collector *collector,
                                                const struct uuid *family)
{
    const struct unwritten_process *process =
        g_hash_table_find(collector->unwritten_processes, is_in_family, (void *)family);
    return process ? &process->run : NULL;
}
