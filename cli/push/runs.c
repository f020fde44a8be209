#include "cli/push/runs.h"

#include "cli/push/calls.h"
#include "cli/push/checkpoints.h"
#include "cli/push/minutes.h"
#include "cli/push/run_metadata.h"
#include "cli/push/sites.h"

#include <inttypes.h>

/* Bounds the length of a SELECT, and the checkpoints that are in memory. */
enum { RUNS_PER_GROUP = 500 };

static void run_upload_free(void *data)
{
    struct run_upload *upload = data;
    g_free(upload->key);
    g_free(upload->fingerprint);
    g_array_unref(upload->modules);
    g_array_unref(upload->gaps);
    g_free(upload);
}

static void note_skipped_run(const struct run_upload *upload, const char *reason)
{
    trace_add_note(upload->push->query->trace, "%s: run %" PRId64 " is left out: %s",
                   upload->run->store->path, upload->run->id, reason);
}

static bool is_extract(const struct run_upload *upload)
{
    for (size_t i = 0; i < upload->gaps->len; i++)
        if (g_array_index(upload->gaps, struct stored_gap, i).reason == GAP_NOT_EXTRACTED)
            return true;
    return false;
}

static GPtrArray *create_uploads(struct push *push)
{
    const GPtrArray *runs = push->query->selection->runs;
    GPtrArray *uploads = g_ptr_array_new_with_free_func(run_upload_free);
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < runs->len; i++) {
        struct run_upload *upload = g_new(struct run_upload, 1);
        *upload = (struct run_upload){.push = push, .run = runs->pdata[i]};
        run_metadata_read(upload);
        if (is_extract(upload)) {
            note_skipped_run(upload, "it is an extract; push the store that it came from");
        } else if (upload->key && g_hash_table_contains(keys, upload->key)) {
            note_skipped_run(upload, "another of the stores has it too");
        } else if (upload->key) {
            g_hash_table_add(keys, upload->key);
            g_ptr_array_add(uploads, g_steal_pointer(&upload));
        }
        g_clear_pointer(&upload, run_upload_free);
    }
    return uploads;
}

/* Returns false after an error of a store or the server. No checkpoint may be sent then, because
 * data may be missing. */
static bool is_error_free(const struct push *push)
{
    const GPtrArray *stores = push->query->trace->stores;
    for (size_t i = 0; i < stores->len; i++)
        if (((const struct store *)stores->pdata[i])->error)
            return false;
    return !push->server.error;
}

/* `handled` is the set of modules that this push has dealt with. */
static void push_modules(struct push *push, const GPtrArray *group, GHashTable *handled)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < group->len; i++) {
        const struct run_upload *upload = group->pdata[i];
        for (size_t m = 0; !upload->is_current && m < upload->modules->len; m++) {
            void *hash = (void *)g_array_index(upload->modules, int64_t, m);
            if (g_hash_table_add(handled, hash))
                g_hash_table_add(modules, hash);
        }
    }
    sites_send(push, modules);
}

static void push_run(struct run_upload *upload)
{
    if (!minutes_send(upload)) {
        note_skipped_run(upload, "the server has more of it than this store");
        return;
    }
    run_metadata_send(upload);
    if (is_error_free(upload->push))
        checkpoint_send(upload);
}

void push_runs(struct push *push, bool with_calls)
{
    g_autoptr(GPtrArray) uploads = create_uploads(push);
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    for (size_t next = 0; next < uploads->len && is_error_free(push);) {
        g_autoptr(GPtrArray) group = g_ptr_array_new();
        while (next < uploads->len && group->len < RUNS_PER_GROUP)
            g_ptr_array_add(group, uploads->pdata[next++]);
        checkpoints_fetch(push, group);
        push_modules(push, group, modules);
        for (size_t i = 0; i < group->len; i++) {
            struct run_upload *upload = group->pdata[i];
            if (!upload->is_current && is_error_free(push))
                push_run(upload);
            checkpoint_clear(&upload->sent);
            g_clear_pointer(&upload->stale_keys, g_hash_table_unref);
            g_hash_table_insert(by_id, (void *)upload->run->id, upload);
        }
    }
    if (with_calls && is_error_free(push))
        calls_send(push, by_id);
    insert_buffer_flush(&push->buffer);
}
