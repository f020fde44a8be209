#include "cli/export/flame_graph.h"

#include "cli/output/quoting.h"
#include "cli/output/shorten.h"

#include <inttypes.h>

enum { IMAGE_WIDTH = 1200, MARGIN = 10, HEADING_HEIGHT = 44, ROW_HEIGHT = 17, MAX_ROWS = 1000 };
#define GRAPH_WIDTH (IMAGE_WIDTH - 2.0 * MARGIN)
#define MIN_BOX_WIDTH 0.1
#define CHARACTER_WIDTH 7.3

const char *const flame_formats[] = {"svg", "folded", NULL};

struct flame {
    struct query *query;
    struct call_tree *tree;
    const struct flame_weight *weight;
};

static struct function *get_function(const struct flame *flame, uint32_t node)
{
    return catalog_get_function(flame->query->catalog, flame->tree->nodes[node].function);
}

static const char *get_label(const struct flame *flame, uint32_t node)
{
    return function_get_label(flame->query->catalog, get_function(flame, node));
}

/* Formats the self or total weight of a node. The caller frees the result. */
static char *format_weight(const struct flame *flame, uint32_t index, bool is_self)
{
    const struct call_node *node = &flame->tree->nodes[index];
    const struct slice_states *states = call_tree_get_states(flame->tree, index);
    const struct state_table *table = flame->weight->state_table;
    struct node_weight weights = call_tree_get_weight(flame->tree, index);
    uint64_t weight = is_self ? weights.self : weights.total;
    bool is_estimate =
        (is_self ? node->is_self_estimated : node->is_total_estimated) ||
        (table &&
         time_view_is_estimate(&table->view, is_self ? &states->self : &states->total, weight));
    return format_estimate(flame->weight->type, weight, is_estimate);
}

static int compare_labels(const void *left, const void *right, void *flame)
{
    return strcmp(get_label(flame, *(const uint32_t *)left),
                  get_label(flame, *(const uint32_t *)right));
}

static bool add_stack_row(const struct flame *flame, const struct call_node *node,
                          const char *stack)
{
    struct cell cells[MAX_STATE_TABLE_COLUMNS] = {
        make_estimate_cell(node->self_ns, node->is_self_estimated),
        make_estimate_cell(node->total_ns, node->is_total_estimated),
        make_number_cell(node->calls),
        make_text_cell(stack),
        NODE_ESTIMATE_CELLS(node),
    };
    if (flame->weight->state_table)
        state_table_fill_node(flame->weight->state_table, flame->tree, node, cells);
    return table_add(flame->query->table, cells);
}

/* Adds a row per stack to the query's table or, without a table, writes lines such as "main;f;g
 * 1234". */
static void write_stacks(const struct flame *flame)
{
    struct query *query = flame->query;
    g_autoptr(GString) stack = g_string_new(NULL);
    g_autoptr(GArray) ends = g_array_new(FALSE, TRUE, sizeof(size_t)); /* of `stack`, by depth */
    bool should_continue = true;
    for (uint32_t index = 0; should_continue && (index = call_tree_get_next(flame->tree, index));) {
        const struct call_node *node = &flame->tree->nodes[index];
        g_array_set_size(ends, node->depth + 1);
        g_string_truncate(stack, g_array_index(ends, size_t, node->depth - 1));
        size_t start = g_string_append(stack, node->parent ? ";" : "")->len;
        append_printable(stack, get_label(flame, index));
        g_strdelimit(stack->str + start, ";", ',');
        g_array_index(ends, size_t, node->depth) = stack->len;
        uint64_t self_weight = call_tree_get_weight(flame->tree, index).self;
        if (query->table) {
            should_continue = add_stack_row(flame, node, stack->str);
        } else if (self_weight) {
            g_string_append_printf(stack, " %" PRIu64 "\n", self_weight);
            should_continue = output_write(query->output, stack->str, stack->len);
        }
    }
}

static double get_root_weight(const struct flame *flame)
{
    return (double)call_tree_get_weight(flame->tree, 0).total;
}

/* A function has the same colour wherever it is: a warm one, or a green one if it is a library's.
 */
static unsigned get_colour(const struct function *function)
{
    unsigned seed = function->key;
    unsigned high = 230 + seed % 26, middle = 120 + (seed >> 8) % 110, low = 50 + (seed >> 16) % 50;
    if (function->is_library)
        return (low + 80) << 16 | (high - 25) << 8 | (middle / 3 + 110);
    return high << 16 | middle << 8 | low;
}

static void append_box(GString *out, const struct flame *flame, uint32_t index, double x, int y)
{
    const struct call_node *node = &flame->tree->nodes[index];
    double fraction =
        (double)call_tree_get_weight(flame->tree, index).total / get_root_weight(flame);
    double width = fraction * GRAPH_WIDTH;
    g_autofree char *total = format_weight(flame, index, false);
    g_autofree char *self = format_weight(flame, index, true);
    g_autofree char *calls = format_number(CELL_COUNT, node->calls);
    append_markup(g_string_append(out, "<g><title>"), get_label(flame, index));
    g_string_append_printf(out,
                           "\n%s (%.2f%%), %s self, %s %s</title><rect x=\"%.2f\" y=\"%d\" "
                           "width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
                           total, 100 * fraction, self, calls, flame->weight->count_name, x, y,
                           width, ROW_HEIGHT - 1, get_colour(get_function(flame, index)));
    if (width >= 5 * CHARACTER_WIDTH) {
        g_autoptr(GString) name = g_string_new(NULL);
        append_printable(name, get_label(flame, index));
        shorten_name(name, (size_t)(width / CHARACTER_WIDTH) - 1);
        g_string_append_printf(out, "<text x=\"%.2f\" y=\"%d\">", x + 3, y + ROW_HEIGHT - 5);
        append_markup(out, name->str);
        g_string_append(out, "</text>");
    }
    g_string_append(out, "</g>\n");
}

static void append_heading(GString *out, const struct flame *flame, int height)
{
    const GPtrArray *runs = flame->query->selection->runs;
    const struct state_table *table = flame->weight->state_table;
    g_autofree char *total = format_weight(flame, 0, false);
    g_string_append_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
        "width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" font-family=\"monospace\" "
        "font-size=\"12\">\n<style>g:hover rect { stroke: black }</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
        "<text x=\"%d\" y=\"24\" font-size=\"16\">%s ",
        IMAGE_WIDTH, height, IMAGE_WIDTH, height, MARGIN, total);
    if (table && table->view.state != STATE_WALL)
        g_string_append_printf(out, "of %s time ", time_view_get_name(&table->view));
    g_string_append(out, "in ");
    if (runs->len == 1)
        append_markup(out, ((const struct run *)runs->pdata[0])->command);
    else
        g_string_append_printf(out, "%u runs", runs->len);
    g_string_append(out, "</text>\n");
    g_autofree char *note = table ? time_view_format_note(&table->view, flame->query) : NULL;
    if (note) {
        g_string_append_printf(out, "<text x=\"%d\" y=\"37\" font-size=\"10\">", MARGIN);
        append_markup(out, note);
        g_string_append(out, "</text>\n");
    }
}

static void write_svg(const struct flame *flame)
{
    const struct call_tree *tree = flame->tree;
    uint32_t rows = 0;
    for (uint32_t index = 0; (index = call_tree_get_next(tree, index));)
        rows = MAX(rows, tree->nodes[index].depth);
    if (rows > MAX_ROWS)
        trace_add_note(flame->query->trace, "the graph shows the outer %d of %u levels", MAX_ROWS,
                       rows);
    rows = MIN(rows, MAX_ROWS);
    int bottom = HEADING_HEIGHT + (int)rows * ROW_HEIGHT;
    g_autoptr(GString) out = g_string_new(NULL);
    append_heading(out, flame, bottom + MARGIN);
    uint64_t next_ns[MAX_ROWS + 2] = {}; /* by depth: where the next box starts */
    for (uint32_t index = 0; (index = call_tree_get_next(tree, index));) {
        const struct call_node *node = &tree->nodes[index];
        if (node->depth > rows)
            continue;
        uint64_t start_ns = next_ns[node->depth + 1] = next_ns[node->depth];
        next_ns[node->depth] += call_tree_get_weight(tree, index).total;
        append_box(out, flame, index,
                   MARGIN + GRAPH_WIDTH * (double)start_ns / get_root_weight(flame),
                   bottom - (int)node->depth * ROW_HEIGHT);
        output_write(flame->query->output, out->str, out->len);
        g_string_truncate(out, 0);
    }
    output_printf(flame->query->output, "%s</svg>\n", out->str);
}

bool write_flame(struct query *query, struct call_tree *tree, const struct flame_weight *weight,
                 uint64_t min_weight, GError **error)
{
    bool svg = query_has_format(query, "svg"), rows = !svg && !query_has_format(query, "folded");
    const struct table_column *columns =
        weight->state_table ? weight->state_table->columns : weight->columns;
    if (rows && !query_create_table(query, columns, NULL, error))
        return false;
    struct flame flame = {query, tree, weight};
    if (svg)
        min_weight =
            MAX(min_weight, 1 + (uint64_t)(get_root_weight(&flame) * MIN_BOX_WIDTH / GRAPH_WIDTH));
    call_tree_prune(tree, min_weight, rows && query->options->sort ? 0 : query->limit);
    if (!svg)
        call_tree_merge_pruned(tree);
    call_tree_sort(tree, compare_labels, &flame);
    query->empty = !tree->nodes->first_child;
    (svg ? write_svg : write_stacks)(&flame);
    return true;
}
