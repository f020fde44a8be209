#include "cli/sql/plan.h"

#include "cli/sql/run_index.h"
#include "schema/format/chunk_folding.h"

/* A plan is a text with two letters per constraint: its role, and an enum comparison. EXPLAIN QUERY
 * PLAN shows it. */
enum comparison {
    EQUAL = '=',
    ONE_OF = 'I',
    AT_LEAST = '>',
    AT_MOST = '<',
    LIKE = 'L',
    GLOB = 'G',
};

/* An id's letter is in upper case if the scan must read the whole runs that contain the ids. */
static const struct {
    char letter;
    const char *comparisons;
    double selectivity; /* the estimated fraction of rows that pass; 1 for ids */
} roles[] = {
    [ROLE_NONE] = {'?', "", 1},           [ROLE_RUN] = {'r', "=I", 1},
    [ROLE_PROCESS] = {'p', "=I", 1},      [ROLE_THREAD] = {'t', "=I", 1},
    [ROLE_FUNCTION] = {'f', "=ILG", 0.7}, [ROLE_TIME] = {'w', "=<>", 0.1},
    [ROLE_END] = {'e', "<", 0.3},         [ROLE_DURATION] = {'d', ">", 0.9},
};

static bool is_id_role(enum column_role role)
{
    return role >= ROLE_RUN && role <= ROLE_THREAD;
}

static enum column_role get_role(char letter)
{
    enum column_role role = ROLE_NONE;
    while (roles[role].letter != g_ascii_tolower(letter))
        role++;
    return role;
}

/* Returns the enum comparison of constraint `index`, or 0 if it cannot narrow a scan. */
static char get_comparison(sqlite3_index_info *info, int index)
{
    if (g_ascii_strcasecmp(sqlite3_vtab_collation(info, index), "BINARY"))
        return 0;
    switch (info->aConstraint[index].op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return sqlite3_vtab_in(info, index, -1) ? ONE_OF : EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
        return AT_LEAST;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return AT_MOST;
    case SQLITE_INDEX_CONSTRAINT_LIKE:
        return LIKE;
    case SQLITE_INDEX_CONSTRAINT_GLOB:
        return GLOB;
    default:
        return 0;
    }
}

/* Returns true if the connection has a collation besides BINARY, NOCASE and RTRIM. */
static bool has_custom_collation(sqlite3 *db)
{
    enum { BUILTIN_COLLATION_COUNT = 3 };
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(db, "PRAGMA collation_list", -1, &statement, NULL))
        return true;
    int count = 0;
    while (sqlite3_step(statement) == SQLITE_ROW)
        count++;
    sqlite3_finalize(statement);
    return count != BUILTIN_COLLATION_COUNT;
}

static bool is_variable_equality(sqlite3_index_info *info, int index)
{
    sqlite3_value *constant;
    return info->aConstraint[index].op == SQLITE_INDEX_CONSTRAINT_EQ &&
           !sqlite3_vtab_in(info, index, -1) && sqlite3_vtab_rhs_value(info, index, &constant);
}

/* For IN, SQLite reports the collation of the column, and not that of a subquery or of an OR that
 * it has rewritten. Returns true if a constraint on a name may have a hidden collation that
 * narrow_functions does not allow for. */
static bool can_hide_collation(const struct sql_source *source, sqlite3_index_info *info, int index,
                               char comparison)
{
    if (source->statement)
        return strcasestr(source->statement, "collate");
    if (comparison == ONE_OF)
        return has_custom_collation(source->db);
    /* `(a, b) IN (SELECT ...)` arrives as one equality per column, which SQLite rechecks as BINARY.
     */
    for (int other = 0; other < info->nConstraint; other++)
        if (other != index && is_variable_equality(info, other))
            return is_variable_equality(info, index);
    return false;
}

/* The fraction of the events that a constraint on an id is expected to leave. */
static double estimate_id_selectivity(const struct selection *selection, enum column_role role,
                                      char comparison)
{
    enum { TYPICAL_LIST_LENGTH = 3 };
    const GPtrArray *candidates = role == ROLE_RUN       ? selection->runs
                                  : role == ROLE_PROCESS ? selection->processes
                                                         : selection->threads;
    return (comparison == ONE_OF ? TYPICAL_LIST_LENGTH : 1) / (candidates->len + 0.5);
}

int plan_choose(const struct sql_table *table, const struct sql_source *source,
                sqlite3_index_info *info)
{
    /* Costs are in events. The narrowest scan still decodes a chunk, which keeps these tables out
     * of inner loops unless an id constraint leaves little to read. */
    const double setup_cost = 1000, chunk_cost = 1e5;
    double id_selectivity = 1, other_selectivity = 1;
    g_autoptr(GString) plan = g_string_new(NULL);
    for (int i = 0; i < info->nConstraint; i++) {
        int column = info->aConstraint[i].iColumn;
        enum column_role role = column < 0 ? ROLE_NONE : table->columns[column].role;
        char comparison = get_comparison(info, i), letter = roles[role].letter;
        if (!info->aConstraint[i].usable || !comparison ||
            !strchr(roles[role].comparisons, comparison))
            continue;
        if (role == ROLE_FUNCTION && can_hide_collation(source, info, i, comparison))
            continue;
        if (comparison == ONE_OF)
            sqlite3_vtab_in(info, i, 1);
        if (is_id_role(role)) {
            double selectivity = estimate_id_selectivity(
                source->scope.selection, table->reads_whole_runs ? ROLE_RUN : role, comparison);
            id_selectivity = MIN(id_selectivity, selectivity);
            letter = table->reads_whole_runs ? g_ascii_toupper(letter) : letter;
        }
        other_selectivity *= roles[role].selectivity;
        g_string_append_c(g_string_append_c(plan, letter), comparison);
        info->aConstraintUsage[i].argvIndex = (int)plan->len / 2;
    }
    double events = id_selectivity * (double)(run_index_count_events(source->run_index) + 1000);
    info->estimatedRows = (int64_t)(events * other_selectivity) + 1;
    info->estimatedCost = setup_cost + MIN(events, chunk_cost) + events * other_selectivity;
    info->orderByConsumed = table->in_time_order && info->nOrderBy == 1 && !info->aOrderBy->desc &&
                            info->aOrderBy->iColumn >= 0 &&
                            table->columns[info->aOrderBy->iColumn].role == ROLE_TIME;
    info->needToFreeIdxStr = true;
    return (info->idxStr = sqlite3_mprintf("%s", plan->str)) ? SQLITE_OK : SQLITE_NOMEM;
}

/* Returns the operand after `previous`: the constraint's value, or the next element of its IN list.
 * Returns null after the last. */
static sqlite3_value *get_next_operand(char comparison, sqlite3_value *value,
                                       sqlite3_value *previous)
{
    if (comparison != ONE_OF)
        return previous ? NULL : value;
    sqlite3_value *next = NULL;
    if (previous)
        sqlite3_vtab_in_next(value, &next);
    else
        sqlite3_vtab_in_first(value, &next);
    return next;
}

/* Converts `value` as SQLite does to compare it with an integer column. Returns false if it is not
 * numeric. Past 2^53 a real value is a whole number, so rounding it towards zero keeps every bound
 * wide enough. */
static bool get_integer_operand(sqlite3_value *value, int64_t *number)
{
    sqlite3_value *copy = sqlite3_value_dup(value);
    int type = copy ? sqlite3_value_numeric_type(copy) : SQLITE_NULL;
    *number = copy ? sqlite3_value_int64(copy) : 0;
    sqlite3_value_free(copy);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static int64_t get_owner_id(const struct thread *thread, enum column_role role)
{
    const struct process *process = thread->process;
    return role == ROLE_RUN ? process->run->id : role == ROLE_PROCESS ? process->id : thread->id;
}

static void narrow_ids(struct scan_scope *scan, const struct run_index *index, const char *term,
                       sqlite3_value *value)
{
    enum column_role role = get_role(term[0]);
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    int64_t id;
    for (sqlite3_value *operand = NULL; (operand = get_next_operand(term[1], value, operand));)
        if (get_integer_operand(operand, &id))
            g_hash_table_add(ids, (void *)id);
    if (!scan->run_subset)
        scan->run_subset = run_index_select(index, role, ids);
    if (g_ascii_isupper(term[0]))
        return;
    struct selection *selection = scan->run_subset;
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->threads->len; i++) {
        struct thread *thread = selection->threads->pdata[i];
        if (g_hash_table_contains(ids, (void *)get_owner_id(thread, role)))
            g_hash_table_add(kept, role == ROLE_THREAD ? (void *)thread : thread->process);
    }
    (role == ROLE_THREAD ? selection_keep_threads : selection_keep_processes)(selection, kept);
}

/* Names that are equal under any built-in collation have the same result. */
static char *fold_name(const char *name)
{
    return g_strchomp(g_ascii_strdown(name, -1));
}

static bool is_name_match(const char *raw_name, char comparison, const char *pattern,
                          GHashTable *folded_names)
{
    g_autofree char *name = g_utf8_make_valid(raw_name, -1); /* as SQL sees it */
    if (comparison == LIKE)
        return pattern && !sqlite3_strlike(pattern, name, 0);
    if (comparison == GLOB)
        return pattern && !sqlite3_strglob(pattern, name);
    g_autofree char *folded = fold_name(name);
    return g_hash_table_contains(folded_names, folded);
}

static bool has_running_run(const struct selection *selection)
{
    for (size_t i = 0; i < selection->runs->len; i++)
        if (((const struct run *)selection->runs->pdata[i])->state == PROCESS_RUNNING)
            return true;
    return false;
}

static void narrow_functions(struct scan_scope *scan, char comparison, sqlite3_value *value)
{
    struct catalog *catalog = scan->scope.catalog;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *text = NULL;
    for (sqlite3_value *operand = NULL; (operand = get_next_operand(comparison, value, operand));) {
        int type = sqlite3_value_type(operand);
        if (type == SQLITE_NULL)
            continue;
        /* A number can equal several names, such as '7' and '07'. */
        if (type != SQLITE_TEXT || !(text = (const char *)sqlite3_value_text(operand)))
            return;
        g_hash_table_add(names, fold_name(text));
    }
    /* No chunk's function filter has the placeholder of excluded functions. */
    if (is_name_match(EXCLUDED_FUNCTION_NAME, comparison, text, names))
        return;
    if (has_running_run(&scan->selection))
        catalog_refresh(catalog);
    const GPtrArray *functions = catalog_get_functions(catalog);
    /* The functions of a missing site table get placeholder names, which the catalog does not list.
     */
    if (catalog_has_missing_module(catalog))
        return;
    GHashTable *keys = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < functions->len; i++) {
        struct function *function = functions->pdata[i];
        if (selection_has_function(&scan->selection, function->key) &&
            is_name_match(function_get_name(catalog, function), comparison, text, names))
            g_hash_table_add(keys, (void *)function->key);
    }
    g_clear_pointer(&scan->functions, g_hash_table_unref);
    scan->selection.functions = scan->functions = keys;
}

static void narrow_numbers(struct sql_scope *scope, enum column_role role, char comparison,
                           sqlite3_value *value)
{
    struct window *window = &scope->selection->window;
    int64_t number;
    if (!get_integer_operand(value, &number))
        return;
    uint64_t bound = MAX(number, 0);
    if (role == ROLE_DURATION) {
        scope->min_duration_ns = MAX(scope->min_duration_ns, bound);
        return;
    }
    if (comparison != AT_MOST)
        window->from_ns = MAX(window->from_ns, bound);
    if (comparison != AT_LEAST)
        window->to_ns = MIN(window->to_ns, bound + 1);
}

void plan_narrow(struct scan_scope *scan, const struct sql_source *source, const char *plan,
                 sqlite3_value **values)
{
    const struct selection *source_selection = source->scope.selection;
    *scan = (struct scan_scope){.scope = source->scope};
    for (size_t i = 0; plan[2 * i]; i++)
        if (is_id_role(get_role(plan[2 * i])))
            narrow_ids(scan, source->run_index, plan + 2 * i, values[i]);
    scan->selection = scan->run_subset ? *scan->run_subset : *source_selection;
    scan->scope.selection = &scan->selection;
    for (; *plan; plan += 2, values++) {
        enum column_role role = get_role(plan[0]);
        /* --function also selects rows by their callers and inlined frames, so its set cannot be
         * intersected with the names in the column. */
        if (role == ROLE_FUNCTION && !source_selection->functions)
            narrow_functions(scan, plan[1], *values);
        else if (role > ROLE_FUNCTION)
            narrow_numbers(&scan->scope, role, plan[1], *values);
    }
}

void plan_release(struct scan_scope *scan)
{
    g_clear_pointer(&scan->functions, g_hash_table_unref);
    g_clear_pointer(&scan->run_subset, selection_free);
}
