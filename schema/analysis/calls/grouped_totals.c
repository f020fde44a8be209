#include "schema/analysis/calls/grouped_totals.h"

struct summary *summarize_files(struct scope scope)
{
    static const char library_file[] = "(libraries)";
    g_autoptr(Summary) functions = summarize_functions(scope.selection, scope.max_depth);
    struct summary *files = summary_new();
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, functions->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        const struct function *function = catalog_get_function(scope.catalog, entry->function);
        const char *file = function->is_library ? library_file : function->file;
        use_self_time_as_total(entry);
        function_summary_merge(summary_get_entry(files, (uintptr_t)file), entry);
    }
    return files;
}

static void add_to_process(const struct thread_totals *totals, void *processes)
{
    function_summary_merge(summary_get_entry(processes, (uintptr_t)totals->process), &totals->sum);
}

struct summary *summarize_processes(struct scope scope)
{
    struct summary *processes = summary_new();
    summarize_threads(scope.selection, scope.max_depth, add_to_process, processes);
    return processes;
}
