#include "collectord/pipeline/job.h"

#include <xxhash.h>

struct job *job_new(struct job job)
{
    return g_memdup2(&job, sizeof job);
}

void job_free(void *data)
{
    struct job *job = data;
    switch (job->kind) {
    case JOB_RUN:
        g_free(job->run.command);
        g_free(job->run.label);
        g_free(job->run.host);
        break;
    case JOB_PROCESS:
        g_free(job->process.command);
        break;
    case JOB_MODULE:
        g_bytes_unref(job->module.table);
        g_array_unref(job->triggers);
        break;
    case JOB_CHUNK:
        chunk_entry_clear(&job->chunk);
        chunk_free(job->raw_chunk);
        break;
    case JOB_INTERVAL_SUMMARY:
        g_bytes_unref(job->interval.data);
        break;
    default:
        break;
    }
    g_free(job);
}

size_t job_estimate_data_bytes(const struct job *job)
{
    size_t bytes = sizeof *job;
    if (job->kind == JOB_PROCESS) {
        bytes += strlen(job->process.command);
    } else if (job->kind == JOB_INTERVAL_SUMMARY) {
        bytes += g_bytes_get_size(job->interval.data);
    } else if (job->kind == JOB_CHUNK && job->chunk.data) {
        bytes += g_bytes_get_size(job->chunk.data) + g_bytes_get_size(job->chunk.filter);
    } else if (job->kind == JOB_CHUNK && job->raw_chunk) {
        bytes += job->raw_chunk->stack->len * sizeof(struct chunk_frame) +
                 job->raw_chunk->ops->len * sizeof(struct chunk_op);
        for (int i = 0; i < COLUMN_COUNT; i++)
            bytes += job->raw_chunk->columns[i]->len;
    }
    return bytes;
}

size_t job_estimate_bytes(const struct job *job)
{
    const struct summary *summary = job->kind == JOB_CHUNK ? job->chunk.summary : NULL;
    return job_estimate_data_bytes(job) +
           (summary ? g_hash_table_size(summary->functions) * SUMMARY_ENTRY_BYTES : 0);
}

void job_write(const struct job *job, struct writer *writer)
{
    switch (job->kind) {
    case JOB_RUN:
        write_run(writer, &job->run);
        break;
    case JOB_PROCESS:
        write_process(writer, &job->process);
        break;
    case JOB_MODULE:
        write_module(writer, &job->module);
        break;
    case JOB_THREAD:
        write_thread(writer, &job->thread);
        break;
    case JOB_CHUNK:
        write_chunk(writer, &job->chunk);
        break;
    case JOB_GAP:
        write_gap(writer, &job->gap);
        break;
    case JOB_INTERVAL_SUMMARY:
        write_interval_summary(writer, &job->interval);
        break;
    case JOB_SNAPSHOT:
        break;
    }
}

guint uuid_hash(const void *uuid)
{
    return XXH3_64bits(uuid, sizeof(struct uuid));
}

gboolean uuid_equals(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct uuid));
}

guint thread_key_hash(const void *key)
{
    return XXH3_64bits(key, sizeof(struct thread_key));
}

gboolean thread_key_equals(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct thread_key));
}
