#include "schema/analysis/counts/line_counts.h"

#include "proto/abi.h"
#include "schema/analysis/counts/site_counts.h"

/* A line in one copy of a function's code. */
struct line_copy {
    struct line_count line;
    const struct module *module;
    uint32_t owner, inlined_at;
};

struct collector {
    const struct selection *selection;
    struct catalog *catalog;
    GArray *copies;
    GHashTable *functions; /* struct function -> struct function_coverage */
};

static struct function_coverage *get_function_coverage(struct collector *collector,
                                                       struct function *function)
{
    struct function_coverage *entry = g_hash_table_lookup(collector->functions, function);
    if (!entry) {
        entry = g_memdup2(&(struct function_coverage){.function = function}, sizeof *entry);
        g_hash_table_insert(collector->functions, function, entry);
    }
    return entry;
}

/* Adds the line of the given location, and that of each call through which it was inlined. */
static void add_lines(struct collector *collector, const struct counted_site *counted,
                      struct source_location location)
{
    do {
        if (!selection_has_function(collector->selection, location.function))
            continue;
        struct function *function = catalog_get_function(collector->catalog, location.function);
        get_function_coverage(collector, function)->ran |= counted->count > 0;
        struct line_copy copy = {
            {g_intern_string(location.file), function, location.line, counted->count},
            counted->site.module,
            counted->site.entry->function,
            location.inlined_at};
        if (location.line)
            g_array_append_val(collector->copies, copy);
    } while (site_move_to_caller(&counted->site, &location));
}

static void add_site(const struct counted_site *counted, void *data)
{
    struct collector *collector = data;
    const struct selection *selection = collector->selection;
    const struct site *site = &counted->site;
    bool is_block = site->kind == EVENT_BASIC_BLOCK;
    if (!site_has_property(site, EVENT_COUNTS_LINES))
        return;
    struct value index = site_get_constant(site, FIELD_INDEX);
    if (index.field && !value_get_integer(index) &&
        selection_has_function(selection, counted->owner->key)) {
        struct function *owner = counted->owner;
        get_function_coverage(collector, owner)->calls += counted->count;
        add_lines(collector, counted,
                  (struct source_location){owner->key, owner->file, .line = owner->line});
    }
    struct source_location location = site_get_source_location(site);
    if (is_block && selection_has_function(selection, location.function)) {
        struct function_coverage *entry = get_function_coverage(
            collector, catalog_get_function(collector->catalog, location.function));
        entry->blocks++;
        entry->blocks_run += counted->count > 0;
    }
    /* A block without a location is compiler-generated, and belongs to no line. */
    if (site->entry->location)
        add_lines(collector, counted, location);
    for (size_t i = 0; i < site->entry->n_other_locations; i++)
        add_lines(collector, counted, site_get_other_source_location(site, i));
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_lines(const struct line_count *a, const struct line_count *b)
{
    if (a->file != b->file)
        return strcmp(a->file, b->file);
    return a->line != b->line ? ORDER(a->line, b->line) : ORDER(a->function->key, b->function->key);
}

static int compare_line_copies(const void *left, const void *right)
{
    const struct line_copy *a = left, *b = right;
    int order = compare_lines(&a->line, &b->line);
    if (order || a->module != b->module)
        return order ? order : ORDER(a->module->hash, b->module->hash);
    return a->owner != b->owner ? ORDER(a->owner, b->owner) : ORDER(a->inlined_at, b->inlined_at);
}

static int compare_function_locations(const void *left, const void *right)
{
    const struct function *a = (*(struct function_coverage *const *)left)->function;
    const struct function *b = (*(struct function_coverage *const *)right)->function;
    int order = g_strcmp0(a->file, b->file);
    return order                ? order
           : a->line != b->line ? ORDER(a->line, b->line)
                                : strcmp(a->symbol, b->symbol);
}

static GArray *sum_copies(GArray *list)
{
    g_array_sort(list, compare_line_copies);
    const struct line_copy *copies = (const struct line_copy *)list->data;
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_count));
    for (size_t first = 0, i = 0; first < list->len; first = i) {
        struct line_count line = copies[first].line;
        for (; i < list->len && !compare_line_copies(&copies[first], &copies[i]); i++)
            line.count = MAX(line.count, copies[i].line.count);
        if (first && !compare_lines(&copies[first - 1].line, &line))
            g_array_index(lines, struct line_count, lines->len - 1).count += line.count;
        else
            g_array_append_val(lines, line);
    }
    return lines;
}

struct coverage *coverage_read(const struct selection *selection, struct catalog *catalog)
{
    g_autoptr(GArray) copies = g_array_new(FALSE, FALSE, sizeof(struct line_copy));
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    struct collector collector = {selection, catalog, copies, functions};
    for_each_counted_site(selection, catalog, add_site, &collector);

    struct coverage *coverage = g_new(struct coverage, 1);
    *coverage = (struct coverage){sum_copies(copies), g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < coverage->lines->len; i++) {
        const struct line_count *line = &g_array_index(coverage->lines, struct line_count, i);
        struct function_coverage *entry = get_function_coverage(&collector, line->function);
        entry->lines++;
        entry->lines_run += line->count > 0;
    }
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, functions);
    for (void *entry; g_hash_table_iter_next(&entries, NULL, &entry);)
        g_ptr_array_add(coverage->functions, entry);
    g_ptr_array_sort(coverage->functions, compare_function_locations);
    return coverage;
}

void coverage_free(struct coverage *coverage)
{
    if (!coverage)
        return;
    g_array_unref(coverage->lines);
    g_ptr_array_unref(coverage->functions);
    g_free(coverage);
}

struct line_count coverage_read_line(const struct coverage *coverage, size_t *position)
{
    const struct line_count *lines = (const struct line_count *)coverage->lines->data;
    struct line_count line = lines[*position];
    for (++*position; *position < coverage->lines->len; ++*position) {
        if (lines[*position].file != line.file || lines[*position].line != line.line)
            break;
        line.count += lines[*position].count;
    }
    return line;
}

struct file_coverage coverage_read_file(const struct coverage *coverage, size_t *position)
{
    const struct line_count *lines = (const struct line_count *)coverage->lines->data;
    struct file_coverage file = {.file = lines[*position].file};
    while (*position < coverage->lines->len && lines[*position].file == file.file) {
        struct line_count line = coverage_read_line(coverage, position);
        file.lines++;
        file.lines_run += line.count > 0;
    }
    return file;
}
