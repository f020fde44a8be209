#include "schema/analysis/memory/globals.h"

#include "schema/analysis/base/scope.h"
#include "schema/format/global_events.h"
#include "schema/reader/scan.h"
#include "schema/reader/summary_need.h"
#include "schema/store/interval_rows.h"

struct globals {
    struct memory_sites *memory_sites;
    GHashTable *by_process; /* references to the arrays */
};

const GArray *globals_get_list(struct globals *globals, const struct process *process)
{
    struct run *run = process->run;
    g_autoptr(GRecMutexLocker) locker =
        g_rec_mutex_locker_new(&globals->memory_sites->selection->trace->lock);
    GArray *list = g_hash_table_lookup(globals->by_process, process);
    if (list)
        return list;
    sqlite3_stmt *row = store_query(run->store,
                                    "SELECT min(id) FROM processes WHERE run = ?1 AND family ="
                                    " (SELECT family FROM processes WHERE id = ?2)",
                                    "ii", run->row, process->row);
    const struct process *fork_root = NULL;
    while (store_next_row(run->store, row))
        fork_root = g_hash_table_lookup(run->processes, (void *)sqlite3_column_int64(row, 0));
    list = fork_root && fork_root->row < process->row
               ? g_array_ref((GArray *)globals_get_list(globals, fork_root))
               : g_array_new(FALSE, FALSE, sizeof(struct global));
    g_hash_table_insert(globals->by_process, (void *)process, list);
    return list;
}

static void append_global(GArray *list, const struct process *process,
                          const struct memory_site *memory_site, const uint64_t *words)
{
    if (memory_site->kind != MEMORY_GLOBAL || memory_site->site.layout->post)
        return;
    struct value name = site_get_field(&memory_site->site, words, FIELD_NAME);
    struct global global = {process, operand_get_value(memory_site->address, words),
                            operand_get_value(memory_site->size, words), name.bytes,
                            site_get_source_location(&memory_site->site)};
    global.location.function = 0; /* omit the constructor that records the global */
    global.size = MIN(global.size, ~global.address);
    if (global.address && global.size && name.field && name.field->constant &&
        name.field->type == INSTR__TYPE__TYPE_STRING)
        g_array_append_val(list, global);
}

struct summarized_globals {
    struct globals *globals;
    const struct run *run;
    const struct process *process;
};

static void add_global_event(const struct chunk_op *op, const uint64_t *words, void *context)
{
    const struct summarized_globals *source = context;
    const struct module *module =
        catalog_get_module(source->globals->memory_sites->catalog, op->module);
    struct site site = module_get_site(module, op->site);
    if (!site.module || module->layouts[site.entry->layout].word_count != op->words)
        return;
    struct memory_site memory_site = decode_memory_site(&site);
    append_global((GArray *)globals_get_list(source->globals, source->process), source->process,
                  &memory_site, words);
}

static void add_summarized_globals(const struct interval_row *row, GBytes *data, void *context)
{
    struct summarized_globals *source = context;
    if ((source->process = g_hash_table_lookup(source->run->processes, (void *)row->process)))
        global_events_visit(data, add_global_event, source);
}

static bool collect_globals(void *data, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct globals *globals = data;
    g_autofree struct packed_site *memory_sites = pack_chunk_sites(globals->memory_sites, chunk);
    bool has_globals = false;
    for (size_t i = 0; i < chunk->ops->len; i++)
        has_globals |= memory_sites[i].kind == MEMORY_GLOBAL;
    if (!has_globals)
        return true;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct global));
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        const struct memory_site *memory_site =
            step.kind == OP_EVENT ? memory_sites[step.op - iterator.ops].memory_site : NULL;
        if (memory_site)
            append_global(found, ref->thread->process, memory_site, step.words);
    }
    g_autoptr(GRecMutexLocker) locker =
        g_rec_mutex_locker_new(&globals->memory_sites->selection->trace->lock);
    g_array_append_vals((GArray *)globals_get_list(globals, ref->thread->process), found->data,
                        found->len);
    return chunk_iterator_end(&iterator);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct global *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int compare_with_extent(const void *address, const void *member)
{
    const struct global *global = member;
    uint64_t target = *(const uint64_t *)address;
    return target < global->address ? -1 : target - global->address >= global->size;
}

const struct global *globals_find(struct globals *globals, const struct process *process,
                                  uint64_t address)
{
    const GArray *list = globals_get_list(globals, process);
    return list->len ? bsearch(&address, list->data, list->len, sizeof(struct global),
                               compare_with_extent)
                     : NULL;
}

struct globals *globals_read(struct memory_sites *memory_sites)
{
    struct globals *globals = g_new(struct globals, 1);
    *globals = (struct globals){
        memory_sites, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    g_autoptr(GHashTable) constructors =
        find_functions_with_sites(memory_sites->catalog, EVENT_BIT(EVENT_GLOBAL));
    g_autoptr(Selection) whole = selection_widen_to_runs(memory_sites->selection);
    whole->functions = constructors;
    g_autoptr(GArray) refs = list_chunks(whole);
    scan_chunks(whole, refs, &(struct visitor){.visit = collect_globals}, globals);
    bool lacks_chunks = needs_interval_summaries(whole, INTERVAL_LOCK_WAITS);
    for (size_t i = 0; lacks_chunks && i < whole->runs->len; i++) {
        struct summarized_globals source = {globals, .run = whole->runs->pdata[i]};
        interval_rows_visit(source.run->store, source.run->row, INTERVAL_GLOBALS,
                            add_summarized_globals, &source);
    }
    g_autoptr(GList) lists = g_hash_table_get_values(globals->by_process);
    g_autoptr(GHashTable) sorted = g_hash_table_new(NULL, NULL);
    for (GList *list = lists; list; list = list->next)
        if (g_hash_table_add(sorted, list->data))
            g_array_sort(list->data, compare_addresses);
    return globals;
}

void globals_free(struct globals *globals)
{
    if (!globals)
        return;
    g_hash_table_unref(globals->by_process);
    g_free(globals);
}
