#include "schema/analysis/memory/cache_model.h"

/* Line numbers of user memory stay below this bit. */
enum { PROCESS_SHIFT = 45 };

static struct cache create_cache(const struct geometry *geometry, enum cache_level level)
{
    uint64_t lines = geometry->size[level] >> geometry->line_shift, ways = geometry->ways[level];
    return (struct cache){g_new0(uint64_t, lines), lines / ways, ways};
}

void cache_model_init(struct cache_model *model, struct geometry geometry)
{
    *model = (struct cache_model){.geometry = geometry,
                                  .last = create_cache(&geometry, LAST_LEVEL),
                                  .first_levels = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void cache_model_clear(struct cache_model *model)
{
    g_free(model->last.lines);
    g_hash_table_unref(model->first_levels);
}

static gboolean has_thread_ended(void *key, void *, void *now_ns)
{
    const struct thread *thread = key;
    return thread->ended_ns && thread->ended_ns < *(uint64_t *)now_ns;
}

void cache_model_switch(struct cache_model *model, const struct thread *thread)
{
    model->thread = thread;
    model->process_bits = (uint64_t)thread->process->id << PROCESS_SHIFT;
    if ((model->first.lines = g_hash_table_lookup(model->first_levels, thread)))
        return;
    g_hash_table_foreach_remove(model->first_levels, has_thread_ended, (void *)&thread->started_ns);
    model->first = create_cache(&model->geometry, FIRST_LEVEL);
    g_hash_table_insert(model->first_levels, (void *)thread, model->first.lines);
}
