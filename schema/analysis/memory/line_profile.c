#include "schema/analysis/memory/line_profile.h"

/* Returns null if `file` is another file or `number` is 0. */
static struct line_profile *get_line_profile(const struct source_profile *source, const char *file,
                                             uint32_t number)
{
    bool is_in_file = number && g_str_equal(file, source->recorded_path);
    return is_in_file ? &source->lines[MIN(number, source->count + 1)] : NULL;
}

/* Code that is inlined from elsewhere counts at the line that calls it. */
static void count_accesses(const struct selection *selection, struct catalog *catalog,
                           const struct source_profile *source, const struct geometry *geometry)
{
    g_autoptr(AccessTable) table = access_table_read(selection, catalog, false, geometry);
    for (size_t i = 0; i < table->rows->len; i++) {
        const struct access_row *row = &g_array_index(table->rows, struct access_row, i);
        struct source_location location = site_get_source_location(row->site);
        struct line_profile *line;
        while (!(line = get_line_profile(source, location.file, location.line)) &&
               site_move_to_caller(row->site, &location))
            continue;
        if (line)
            access_counts_add(&line->counts, &row->counts);
    }
}

static void count_allocations(const struct selection *selection, struct catalog *catalog,
                              const struct source_profile *source)
{
    g_autoptr(HeapProfile) profile =
        heap_profile_read(selection, catalog, (struct heap_request){0});
    for (size_t i = 0; i < profile->totals->len; i++) {
        const struct stack_totals *totals = profile->totals->pdata[i];
        struct line_profile *line = NULL;
        for (const struct stack *frame = totals->stack; !line && frame->line; frame = frame->caller)
            line = get_line_profile(source, frame->file, frame->line);
        if (!line)
            continue;
        line->allocated.blocks += totals->amounts[HEAP_ALLOCATED].blocks;
        line->allocated.bytes += totals->amounts[HEAP_ALLOCATED].bytes;
        line->leaked_bytes +=
            totals->kind == HEAP_NODE_LIBC ? 0 : totals->amounts[HEAP_LEAKED].bytes;
    }
}

void source_profile_read(struct source_profile *source, const struct selection *selection,
                         struct catalog *catalog, const struct geometry *geometry)
{
    source->lines = g_new0(struct line_profile, source->count + 2);
    count_accesses(selection, catalog, source, geometry);
    count_allocations(selection, catalog, source);
}
