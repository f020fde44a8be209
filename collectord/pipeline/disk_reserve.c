#include "collectord/pipeline/disk_reserve.h"

#include "collectord/base/log.h"

enum {
    MAX_RESERVE_BYTES = 1 << 30,
    MAX_UNTOUCHED_BYTES = 16 << 20, /* of the reserve, which summaries leave free too */
    CHUNK_ROW_OVERHEAD_BYTES = 1024,
};

static uint64_t get_reserve_bytes(const struct disk_reserve *reserve)
{
    return MIN(reserve->space.total_bytes / 10, MAX_RESERVE_BYTES);
}

void disk_reserve_init(struct disk_reserve *reserve, const char *path)
{
    *reserve = (struct disk_reserve){
        .path = path, .gap_starts = g_hash_table_new_full(uuid_hash, uuid_equals, g_free, NULL)};
}

void disk_reserve_clear(struct disk_reserve *reserve)
{
    g_free(reserve->message);
    g_hash_table_unref(reserve->gap_starts);
}

void disk_reserve_update(struct disk_reserve *reserve, struct volume_space space)
{
    reserve->space = space;
    if (!reserve->message || space.free_bytes < reserve->resume_bytes)
        return;
    g_clear_pointer(&reserve->message, g_free);
    g_hash_table_remove_all(reserve->gap_starts);
    log_write_line(LOG_NOTICE, "%s: the disk has room, so events are stored again", reserve->path);
}

bool disk_reserve_check_summaries(const struct disk_reserve *reserve, GError **error)
{
    return reserve->space.free_bytes >= MIN(get_reserve_bytes(reserve) / 8, MAX_UNTOUCHED_BYTES) ||
           fail(error, "%s: the disk is full", reserve->path);
}

/* Resuming takes more room than stopping, so that the two do not alternate. */
static void stop_storing_events(struct disk_reserve *reserve, uint64_t refused_bytes)
{
    uint64_t reserve_bytes = get_reserve_bytes(reserve);
    g_autofree char *size = g_format_size_full(reserve_bytes, G_FORMAT_SIZE_IEC_UNITS);
    reserve->resume_bytes = reserve_bytes + reserve_bytes / 4 + refused_bytes;
    reserve->message =
        g_strdup_printf("%s: the disk is nearly full, so events are only summarized, to leave %s "
                        "free; make room with 'instr-ctl gc --max-size SIZE' or 'instr-ctl delete'",
                        reserve->path, size);
    log_write_line(LOG_ERR, "%s", reserve->message);
}

/* All gaps of a process start at the same time, so the store extends one row. */
static struct job *create_gap_job(struct disk_reserve *reserve, const struct chunk_entry *chunk)
{
    const struct uuid *process = &chunk->thread.process;
    uint64_t start_ns = (uint64_t)g_hash_table_lookup(reserve->gap_starts, process);
    if (!start_ns || chunk->start_ns < start_ns) {
        start_ns = chunk->start_ns;
        g_hash_table_insert(reserve->gap_starts, g_memdup2(process, sizeof *process),
                            (void *)start_ns);
    }
    return job_new((struct job){
        .kind = JOB_GAP, .gap = {{*process, 0}, start_ns, chunk->end_ns, 0, GAP_DISK_RESERVE}});
}

void disk_reserve_filter_jobs(struct disk_reserve *reserve, GQueue *jobs)
{
    /* The margin is for the other rows of the transaction. */
    uint64_t needed_bytes = get_reserve_bytes(reserve) + get_reserve_bytes(reserve) / 16;
    for (GList *link = jobs->head; link; link = link->next) {
        struct job *job = link->data;
        if (job->kind == JOB_PROCESS && job->process.state != PROCESS_RUNNING)
            g_hash_table_remove(reserve->gap_starts, &job->process.uuid);
        if (job->kind != JOB_CHUNK || !job->chunk.data)
            continue;
        /* It is written to the WAL, and copied from there. */
        uint64_t bytes = 2 * (job_estimate_data_bytes(job) + CHUNK_ROW_OVERHEAD_BYTES);
        if (!reserve->message && (needed_bytes += bytes) <= reserve->space.free_bytes)
            continue;
        if (!reserve->message)
            stop_storing_events(reserve, bytes);
        g_clear_pointer(&job->chunk.data, g_bytes_unref);
        g_clear_pointer(&job->chunk.filter, g_bytes_unref);
        g_queue_insert_before(jobs, link, create_gap_job(reserve, &job->chunk));
    }
}
