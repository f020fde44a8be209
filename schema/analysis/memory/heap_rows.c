#include "schema/analysis/memory/heap_rows.h"

#include "schema/format/chunk_folding.h"
#include "schema/store/interval_rows.h"

/* A collector may merge rows between their listing and their reading. */
enum { MAX_READ_ATTEMPTS = 5 };

static void clear_row(void *row)
{
    g_bytes_unref(((struct heap_row *)row)->data);
}

/* Returns false if a row was deleted before it could be read. */
static bool append_run_rows(GArray *rows, const struct selection *selection, const struct run *run)
{
    g_autoptr(GArray) listed = interval_rows_list(run->store, run->row, INTERVAL_HEAP);
    const struct interval_row *stored = (struct interval_row *)listed->data;
    for (size_t i = 0; i < listed->len; i++) {
        struct heap_row row = {g_hash_table_lookup(run->processes, (void *)stored[i].process),
                               stored[i].start_ns, stored[i].end_ns,
                               .is_first = !i || stored[i - 1].process != stored[i].process};
        if (!row.process || !g_hash_table_contains(selection->members, row.process))
            continue;
        if (!(row.data = interval_row_read(run->store, stored[i].id)))
            return false;
        g_array_append_val(rows, row);
    }
    return true;
}

static int compare_end_times(const void *left, const void *right)
{
    const struct heap_row *a = left, *b = right;
    return (a->end_ns > b->end_ns) - (a->end_ns < b->end_ns);
}

GArray *read_heap_rows(const struct selection *selection)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct heap_row));
    g_array_set_clear_func(rows, clear_row);
    for (size_t i = 0; i < selection->runs->len; i++) {
        size_t previous_count = rows->len;
        for (int attempt = 0; attempt < MAX_READ_ATTEMPTS &&
                              !append_run_rows(rows, selection, selection->runs->pdata[i]);
             attempt++)
            g_array_set_size(rows, previous_count);
    }
    g_array_sort(rows, compare_end_times);
    return rows;
}

struct window widen_to_heap_rows(const GArray *rows, struct window window)
{
    struct window widened = window;
    for (size_t i = 0; i < rows->len; i++) {
        const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
        if (window_overlaps_interval(window, row->start_ns, row->end_ns)) {
            widened.from_ns = MIN(widened.from_ns, row->start_ns);
            widened.to_ns = MAX(widened.to_ns, row->end_ns + 1);
        }
    }
    return widened;
}

const struct stack *intern_heap_stack(struct stacks *stacks, struct catalog *catalog,
                                      struct heap_node *leaf)
{
    if (leaf->user)
        return leaf->user;
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    struct heap_node *node = leaf->caller;
    for (; node->caller && !node->user; node = node->caller)
        g_ptr_array_add(missing, node);
    const struct stack *stack = node->user ? node->user : stacks_get_empty(stacks);
    for (size_t i = missing->len; i-- > 0; node->user = (void *)stack) {
        node = missing->pdata[i];
        /* As chunk_fold does. */
        if (!catalog_is_function_excluded(catalog, node->key))
            stack = stack_push_call(stacks, stack, node->key);
        else if (!node->caller->caller)
            stack = stack_push_call(stacks, stack, EXCLUDED_FUNCTION_KEY);
    }
    struct site site =
        module_get_site(leaf->key ? catalog_get_module(catalog, leaf->key) : NULL, leaf->site);
    return leaf->user = (void *)(site.module ? stack_push_site(stacks, stack, &site) : stack);
}
