#include "cli/framework/state_columns.h"

/* The least share of wall time for which the table format has a state's column. */
enum { MIN_SHOWN_PERCENT = 2 };

enum quantity { CPU, BLOCKED, RUNNABLE, PAGE_FAULTS, MAJOR_FAULTS, QUANTITY_COUNT };

static const struct {
    const char *self_key, *total_key, *title;
    enum time_state state; /* STATE_WALL for a count */
} quantities[QUANTITY_COUNT] = {
    [CPU] = {"self_cpu_ns", "total_cpu_ns", "CPU", STATE_CPU},
    [BLOCKED] = {"self_blocked_ns", "total_blocked_ns", "Blocked", STATE_BLOCKED},
    [RUNNABLE] = {"self_runnable_ns", "total_runnable_ns", "Runnable", STATE_RUNNABLE},
    [PAGE_FAULTS] = {"self_page_faults", "total_page_faults", "Faults", STATE_WALL},
    [MAJOR_FAULTS] = {"self_major_faults", "total_major_faults", "Major", STATE_WALL},
};

static int find_column(const struct table_column *columns, const char *key)
{
    for (int i = 0; columns[i].key; i++)
        if (g_str_equal(columns[i].key, key))
            return i;
    return -1;
}

static bool is_notable(uint64_t part_ns, uint64_t whole_ns)
{
    return part_ns && 100 * (double)part_ns >= MIN_SHOWN_PERCENT * (double)whole_ns;
}

/* Whether the column of `quantity` would be neither negligible nor a copy of the view's time. */
static bool is_informative(const struct time_view *view, enum quantity quantity)
{
    const struct time_breakdown *times = &view->breakdown;
    enum time_state state = quantities[quantity].state;
    uint64_t state_ns = thread_states_select(&times->states, times->wall_ns, state);
    if (state == STATE_WALL || (state == view->state && !view->is_active))
        return false;
    uint64_t shown_ns = view->is_active ? times->active_ns : times->wall_ns;
    if (state == STATE_CPU && (view->is_active || view->state == STATE_WALL))
        return is_notable(shown_ns - MIN(state_ns, shown_ns), shown_ns);
    return is_notable(state_ns, shown_ns);
}

static size_t append_quantities(struct table_column *columns, bool is_self, bool has_titles)
{
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        columns[i] = (struct table_column){
            is_self ? quantities[i].self_key : quantities[i].total_key,
            has_titles ? quantities[i].title : NULL,
            quantities[i].state == STATE_WALL ? CELL_COUNT : CELL_DURATION,
            OPTIONAL | LAST_IN_CSV,
        };
    return QUANTITY_COUNT;
}

static void rename_times(struct state_table *table, bool has_active_totals)
{
    const char *name = time_view_get_name(&table->view);
    bool is_total_wall = table->view.is_active && !has_active_totals;
    g_snprintf(table->self_title, sizeof table->self_title, "Self %s", name);
    g_snprintf(table->total_title, sizeof table->total_title, "Total %s",
               is_total_wall ? "wall" : name);
    table->columns[table->total_index].title = table->total_title;
    if (table->self_index >= 0)
        table->columns[table->self_index].title = table->self_title;
    if (is_total_wall)
        table->total_index = -1;
}

/* Hides the added columns that are not informative, and keeps those of --sort in a narrow table. */
static void choose_visible_columns(struct state_table *table, const char *sort)
{
    g_autofree struct row_order *order = sort ? row_order_new(table->columns, sort, NULL) : NULL;
    for (size_t i = 0; table->columns[i].key; i++) {
        struct table_column *column = &table->columns[i];
        size_t offset = i - table->first_added;
        bool is_quantity = i >= table->first_added && offset < table->added_count - 1;
        if (order && row_order_has_column(order, i)) {
            column->flags &= ~OPTIONAL;
            if (is_quantity && !column->title)
                column->title = column->key;
        } else if (is_quantity && !is_informative(&table->view, offset % QUANTITY_COUNT)) {
            column->title = NULL;
        }
    }
}

void state_table_init(struct state_table *table, struct query *query,
                      const struct table_column *columns, bool has_active_totals)
{
    bool is_table_format = query_has_format(query, "table");
    *table = (struct state_table){
        .view = table->view,
        .shows_view = is_table_format && table->view.state != STATE_WALL,
        .self_index = find_column(columns, "self_ns"),
        .total_index = find_column(columns, "total_ns"),
        .percent_index = find_column(columns, "percent"),
    };
    while (columns[table->original_count].key)
        table->original_count++;
    table->first_added = 1 + MAX(table->self_index, MAX(table->total_index, table->percent_index));

    memcpy(table->columns, columns, table->first_added * sizeof *columns);
    struct table_column *next = table->columns + table->first_added;
    bool has_total_bar = columns[table->total_index].flags & WITH_BAR;
    if (table->self_index >= 0)
        next += append_quantities(next, true, !has_total_bar);
    next += append_quantities(next, false, has_total_bar);
    *next++ = (struct table_column){"states_estimated", NULL, CELL_FLAG, LAST_IN_CSV};
    table->added_count = next - table->columns - table->first_added;
    g_assert(table->original_count + table->added_count <= MAX_STATE_TABLE_COLUMNS);
    memcpy(next, columns + table->first_added,
           (table->original_count - table->first_added) * sizeof *columns);

    if (table->shows_view)
        rename_times(table, has_active_totals);
    if (is_table_format)
        choose_visible_columns(table, query->options->sort);
    query->sort_state = is_table_format ? STATE_WALL : table->view.state;
}

static void fill_quantities(struct cell *cells, const struct thread_states *states,
                            uint64_t wall_ns, bool is_wall_estimated)
{
    for (size_t i = CPU; i <= RUNNABLE; i++) {
        uint64_t state_ns = thread_states_select(states, wall_ns, quantities[i].state);
        cells[i] = make_estimate_cell(state_ns, state_ns && is_wall_estimated);
        cells[i].has_estimated_states = state_ns && thread_states_are_estimated(states, state_ns);
    }
    cells[PAGE_FAULTS] = make_number_cell(states->page_faults);
    cells[MAJOR_FAULTS] = make_number_cell(states->major_faults);
}

static void replace_time(struct cell *cell, const struct time_view *view,
                         const struct thread_states *states, uint64_t weight)
{
    cell->number = (int64_t)weight;
    cell->has_estimated_states = time_view_is_estimate(view, states, weight);
}

void state_table_fill_row(const struct state_table *table, const struct state_row *row,
                          struct cell *cells)
{
    struct cell *added = cells + table->first_added;
    memmove(added + table->added_count, added,
            (table->original_count - table->first_added) * sizeof *cells);
    memset(added, 0, table->added_count * sizeof *cells);
    if (!row->has_states)
        return;
    if (table->self_index >= 0) {
        fill_quantities(added, &row->states.self, row->self_ns, row->is_self_estimated);
        added += QUANTITY_COUNT;
    }
    fill_quantities(added, &row->states.total, row->total_ns, row->is_total_estimated);
    added[QUANTITY_COUNT] =
        make_number_cell(thread_states_are_estimated(&row->states.self, row->self_ns) ||
                         thread_states_are_estimated(&row->states.total, row->total_ns));

    if (!table->shows_view)
        return;
    if (table->self_index >= 0)
        replace_time(&cells[table->self_index], &table->view, &row->states.self, row->weight.self);
    if (table->total_index >= 0)
        replace_time(&cells[table->total_index], &table->view, &row->states.total,
                     row->weight.total);
    if (table->percent_index >= 0)
        cells[table->percent_index] = mark_estimate(
            make_percent_cell(row->weight.total, row->root_weight), row->is_total_estimated);
}

void state_table_fill_node(const struct state_table *table, const struct call_tree *tree,
                           const struct call_node *node, struct cell *cells)
{
    uint32_t index = node - tree->nodes;
    struct state_row row = {
        .self_ns = node->self_ns,
        .total_ns = node->total_ns,
        .states = *call_tree_get_states(tree, index),
        .has_states = !tree->lacks_states,
        .is_self_estimated = node->is_self_estimated,
        .is_total_estimated = node->is_total_estimated,
        .weight = call_tree_get_weight(tree, index),
        .root_weight = call_tree_get_weight(tree, 0).total,
    };
    state_table_fill_row(table, &row, cells);
}
