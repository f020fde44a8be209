#include "schema/analysis/memory/shadow.h"

static guint hash_page(const void *key)
{
    const struct shadow_page *page = key;
    return page->number + page->process->id * 0x9e3779b1U;
}

static gboolean is_same_page(const void *left, const void *right)
{
    const struct shadow_page *a = left, *b = right;
    return a->process == b->process && a->number == b->number;
}

struct shadow *shadow_new(void)
{
    struct shadow *shadow = g_new0(struct shadow, 1);
    shadow->pages = g_hash_table_new_full(hash_page, is_same_page, g_free, NULL);
    return shadow;
}

void shadow_free(struct shadow *shadow)
{
    if (!shadow)
        return;
    g_hash_table_unref(shadow->pages);
    g_free(shadow);
}

struct shadow_page *shadow_get_page(struct shadow *shadow, const struct process *process,
                                    uint64_t number)
{
    struct shadow_page key = {process, number, {}};
    struct shadow_page *page = g_hash_table_lookup(shadow->pages, &key);
    if (!page)
        g_hash_table_add(shadow->pages, page = g_memdup2(&key, sizeof key));
    return page;
}
