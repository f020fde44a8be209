#include "schema/analysis/calls/function_diff.h"

#include "schema/reader/scan.h"
#include "schema/reader/totals.h"

#include <math.h>

/* Returns the number of trailing path components that `left` and `right` share. */
static size_t count_common_path_suffix(const char *left, const char *right)
{
    g_auto(GStrv) a = g_strsplit(left ? left : "", "/", 0);
    g_auto(GStrv) b = g_strsplit(right ? right : "", "/", 0);
    size_t count = 0, a_length = g_strv_length(a), b_length = g_strv_length(b);
    while (count < MIN(a_length, b_length) &&
           g_str_equal(a[a_length - 1 - count], b[b_length - 1 - count]))
        count++;
    return count;
}

static size_t count_symbol(const GPtrArray *functions, const char *symbol)
{
    size_t count = 0;
    for (size_t i = 0; i < functions->len; i++)
        count += g_str_equal(((const struct function *)functions->pdata[i])->symbol, symbol);
    return count;
}

/* Builds may lie in different directories, so functions of one name are paired by the ends of their
 * paths, then by symbol (the variants of a destructor share a name), then by line. 0: no pair. */
static size_t score_pair(const struct function *a, const struct function *b, bool is_unique_symbol)
{
    if (a == b)
        return SIZE_MAX;
    size_t suffix_length = count_common_path_suffix(a->file, b->file);
    bool is_same_symbol = g_str_equal(a->symbol, b->symbol);
    if (!suffix_length)
        return is_same_symbol && is_unique_symbol;
    return 4 * suffix_length + (is_same_symbol ? 2 : 0) + (a->line == b->line);
}

/* `own` and `others` are the struct function of one name. Returns the member of `others` that
 * corresponds to `function`, a member of `own`, or null. */
static struct function *find_counterpart(const struct function *function, const GPtrArray *own,
                                         const GPtrArray *others)
{
    if (own->len == 1 && others->len == 1)
        return others->pdata[0];
    const char *symbol = function->symbol;
    bool is_unique_symbol = count_symbol(own, symbol) == 1 && count_symbol(others, symbol) == 1;
    struct function *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < others->len; i++) {
        size_t score = score_pair(function, others->pdata[i], is_unique_symbol);
        if (score > best_score) {
            best = others->pdata[i];
            best_score = score;
        }
    }
    return best;
}

/* The functions of the runs that have been paired so far. */
struct pairing {
    struct function_diff *diff;
    GHashTable *by_name;     /* a name -> GPtrArray of diff_function.function */
    GHashTable *by_function; /* diff_function.function -> struct diff_function */
};

static GHashTable *create_name_index(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static GPtrArray *get_name_entry(GHashTable *by_name, const char *name)
{
    GPtrArray *functions = g_hash_table_lookup(by_name, name);
    if (!functions)
        g_hash_table_insert(by_name, (void *)name, functions = g_ptr_array_new());
    return functions;
}

static struct diff_function *add_function(struct pairing *pairing, struct function *function)
{
    static const struct function_summary no_calls;
    struct function_diff *diff = pairing->diff;
    struct diff_function *added =
        g_malloc(sizeof *added + diff->run_count * sizeof(const struct function_summary *));
    *added = (struct diff_function){function, .index = diff->functions->len};
    for (size_t run = 0; run < diff->run_count; run++)
        added->totals[run] = &no_calls;
    g_ptr_array_add(diff->functions, added);
    g_hash_table_insert(pairing->by_function, function, added);
    return added;
}

/* `own` has the functions called `name` in the run `run_index`. */
static void pair_functions(struct pairing *pairing, size_t run_index, const char *name,
                           const GPtrArray *own)
{
    const struct scope *scope = &pairing->diff->scope;
    struct diff_run *run = &pairing->diff->runs[run_index];
    GPtrArray *known = get_name_entry(pairing->by_name, name);
    g_autoptr(GPtrArray) unpaired = g_ptr_array_new();
    for (size_t i = 0; i < own->len; i++) {
        struct function *function = own->pdata[i];
        struct function *counterpart = find_counterpart(function, own, known);
        struct diff_function *paired;
        if (counterpart && find_counterpart(counterpart, known, own) == function) {
            paired = g_hash_table_lookup(pairing->by_function, counterpart);
        } else {
            paired = add_function(pairing, function);
            g_ptr_array_add(unpaired, function);
        }
        const struct function_summary *totals =
            g_hash_table_lookup(run->summary->functions, (void *)function->key);
        bool is_selected = selection_has_function(scope->selection, function->key);
        paired->totals[run_index] = totals;
        paired->has_ambiguous_name |= own->len > 1;
        paired->is_selected |= is_selected;
        paired->reaches_min_duration |= totals->total_ns >= scope->min_duration_ns;
        run->has_selected_functions |= is_selected;
        g_hash_table_insert(run->functions, (void *)function->key, paired);
    }
    g_ptr_array_extend(known, unpaired, NULL, NULL);
}

static void pair_run(struct pairing *pairing, size_t run_index)
{
    struct catalog *catalog = pairing->diff->scope.catalog;
    struct diff_run *run = &pairing->diff->runs[run_index];
    run->functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_name = create_name_index();
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, run->summary->functions);
    for (void *key; g_hash_table_iter_next(&entries, &key, NULL);) {
        struct function *function = catalog_get_function(catalog, (uint64_t)key);
        g_ptr_array_add(get_name_entry(by_name, function_get_name(catalog, function)), function);
    }
    g_hash_table_iter_init(&entries, by_name);
    for (void *name, *own; g_hash_table_iter_next(&entries, &name, &own);)
        pair_functions(pairing, run_index, name, own);
}

static gboolean lacks_states(void *, void *entry, void *)
{
    return ((const struct function_summary *)entry)->lacks_states;
}

static struct diff_run read_run(const struct function_diff *diff, const struct selection *selection)
{
    return (struct diff_run){selection,
                             .summary = summarize_functions(selection, diff->scope.max_depth)};
}

static void read_runs(struct function_diff *diff, GPtrArray *const selections[DIFF_SIDE_COUNT])
{
    struct diff_run last_runs[DIFF_SIDE_COUNT];
    for (int side = 0; side < DIFF_SIDE_COUNT; side++) {
        last_runs[side] = read_run(diff, selections[side]->pdata[selections[side]->len - 1]);
        if (g_hash_table_find(last_runs[side].summary->functions, lacks_states, NULL))
            diff->lacks_states = true;
    }
    diff->runs = g_new(struct diff_run, selections[BEFORE]->len + selections[AFTER]->len);
    for (int side = 0; side < DIFF_SIDE_COUNT; side++) {
        size_t first_index = diff->run_count;
        for (size_t i = 0; i + 1 < selections[side]->len && !diff->lacks_states; i++) {
            struct diff_run run = read_run(diff, selections[side]->pdata[i]);
            if (g_hash_table_find(run.summary->functions, lacks_states, NULL))
                summary_free(run.summary);
            else
                diff->runs[diff->run_count++] = run;
        }
        diff->runs[diff->run_count++] = last_runs[side];
        diff->side_counts[side] = diff->run_count - first_index;
    }
}

struct function_diff *function_diff_new(struct scope scope,
                                        GPtrArray *const selections[DIFF_SIDE_COUNT])
{
    struct function_diff *diff = g_new(struct function_diff, 1);
    *diff = (struct function_diff){scope, .functions = g_ptr_array_new_with_free_func(g_free)};
    read_runs(diff, selections);
    g_autoptr(GHashTable) by_name = create_name_index();
    g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
    struct pairing pairing = {diff, by_name, by_function};
    for (size_t run = diff->run_count; run--;)
        pair_run(&pairing, run);
    return diff;
}

void function_diff_free(struct function_diff *diff)
{
    if (!diff)
        return;
    for (size_t run = 0; run < diff->run_count; run++) {
        summary_free(diff->runs[run].summary);
        g_hash_table_unref(diff->runs[run].functions);
    }
    g_ptr_array_unref(diff->functions);
    g_free(diff->runs);
    g_free(diff);
}

double function_diff_get_mean(const struct function_diff *diff, const double *values,
                              enum diff_side side)
{
    const double *side_values = values + function_diff_get_first_run(diff, side);
    double sum = 0, count = 0;
    for (size_t i = 0; i < diff->side_counts[side]; i++)
        if (!isnan(side_values[i])) {
            sum += side_values[i];
            count++;
        }
    return count ? sum / count : NAN;
}

bool function_diff_has_all_chunks(const struct function_diff *diff)
{
    for (size_t run = 0; run < diff->run_count; run++)
        if (find_unstored(diff->runs[run].selection, false).chunks)
            return false;
    return true;
}

const char *function_diff_get_label(const struct function_diff *diff,
                                    const struct diff_function *function)
{
    return (function->has_ambiguous_name ? function_get_label : function_get_name)(
        diff->scope.catalog, function->function);
}
