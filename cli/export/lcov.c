/* lcov 2 merges the functions that start on one line. Unless an FN record has an end line, the
 * function extends to the start of the next. It rejects a file in which
 *
 *  - the first line of a function has no DA record,
 *  - a function that ran has no line that ran, or one that never ran has a line that did, or
 *  - one name starts on two lines.
 *
 * lcov 1 takes an end line for the name, so one is written only where the second rule needs it. */
#include "cli/export/lcov.h"

#include "cli/output/quoting.h"

#include <inttypes.h>
#include <unistd.h>

struct line_record {
    uint64_t count;
    bool starts_function, starts_hit_function;
};

struct function_record {
    const struct function_coverage *coverage;
    uint32_t line; /* 0 if the function can have no record */
};

struct file_records {
    GTree *lines;            /* a line number to its struct line_record */
    GHashTable *first_lines; /* a struct function to its first struct line_count */
    GArray *functions;       /* of struct function_record */
};

static int compare_line_numbers(const void *a, const void *b, void *)
{
    return (a > b) - (a < b);
}

static struct line_record *get_line(struct file_records *file, uint32_t number)
{
    struct line_record *line = g_tree_lookup(file->lines, GUINT_TO_POINTER(number));
    if (!line)
        g_tree_insert(file->lines, GUINT_TO_POINTER(number), line = g_new0(struct line_record, 1));
    return line;
}

static void set_start_line(struct file_records *file, struct function_record *function,
                           uint32_t number)
{
    struct line_record *line = get_line(file, function->line = number);
    line->starts_function = true;
    line->starts_hit_function |= function->coverage->ran;
}

/* An inlined function has no code on the line of its name, which takes its first line's count. */
static void add_function(struct file_records *file, const struct function_coverage *coverage)
{
    struct function_record function = {.coverage = coverage};
    const struct line_count *first = g_hash_table_lookup(file->first_lines, coverage->function);
    struct line_record *line = get_line(file, coverage->function->line);
    if (coverage->ran && !line->count)
        line->count = MAX(first ? first->count : 0, 1);
    if (coverage->ran)
        set_start_line(file, &function, coverage->function->line);
    g_array_append_val(file->functions, function);
}

/* A lambda that never ran may share its first line with code that did. It then starts at the first
 * of its lines that never ran. `end` follows the last line of the file. */
static void assign_unhit_function_line(struct file_records *file, struct function_record *record,
                                       const struct line_count *end)
{
    const struct function *function = record->coverage->function;
    const struct line_record *start = get_line(file, function->line);
    if (!start->count || start->starts_hit_function) {
        set_start_line(file, record, function->line);
        return;
    }
    const struct line_count *line = g_hash_table_lookup(file->first_lines, function);
    for (uint64_t seen = 0; line && line < end && seen < record->coverage->lines; line++) {
        seen += line->function == function;
        if (line->function == function && !get_line(file, line->line)->count) {
            set_start_line(file, record, line->line);
            return;
        }
    }
}

/* Returns 0 if lcov derives a consistent end line for the functions that start at `start`. */
static uint32_t find_end_line(const struct file_records *file, uint32_t start)
{
    GTreeNode *node = g_tree_lookup_node(file->lines, GUINT_TO_POINTER(start));
    if (((const struct line_record *)g_tree_node_value(node))->starts_hit_function)
        return 0;
    for (GTreeNode *next; (next = g_tree_node_next(node)); node = next) {
        const struct line_record *line = g_tree_node_value(next);
        if (line->starts_function)
            break;
        if (line->count)
            return GPOINTER_TO_UINT(g_tree_node_key(node));
    }
    return 0;
}

static void append_functions(GString *out, const struct file_records *file)
{
    g_autoptr(GHashTable) lines_by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t found_count = 0, hit_count = 0;
    for (unsigned i = 0; i < file->functions->len; i++) {
        struct function_record record = g_array_index(file->functions, struct function_record, i);
        if (!record.line)
            continue;
        g_autoptr(GString) name = g_string_new(NULL);
        append_printable(name, record.coverage->function->symbol);
        g_strdelimit(name->str, ",", '_');
        uint32_t other_line = GPOINTER_TO_UINT(g_hash_table_lookup(lines_by_name, name->str));
        if (other_line && other_line != record.line)
            g_string_append_printf(name, ".%u", record.line);
        bool is_new =
            g_hash_table_insert(lines_by_name, g_strdup(name->str), GUINT_TO_POINTER(record.line));
        /* Without FNDA the count is 0, and lcov 1 does not find a second function. */
        uint32_t end_line = find_end_line(file, record.line);
        if (end_line)
            g_string_append_printf(out, "FN:%u,%u,%s\n", record.line, end_line, name->str);
        else
            g_string_append_printf(out, "FN:%u,%s\nFNDA:%" PRIu64 ",%s\n", record.line, name->str,
                                   MAX(record.coverage->calls, record.coverage->ran), name->str);
        found_count += is_new;
        hit_count += is_new && record.coverage->ran;
    }
    g_string_append_printf(out, "FNF:%zu\nFNH:%zu\n", found_count, hit_count);
}

static void append_lines(GString *out, const struct file_records *file)
{
    size_t hit_count = 0;
    for (GTreeNode *node = g_tree_node_first(file->lines); node; node = g_tree_node_next(node)) {
        const struct line_record *line = g_tree_node_value(node);
        g_string_append_printf(out, "DA:%u,%" PRIu64 "\n", GPOINTER_TO_UINT(g_tree_node_key(node)),
                               line->count);
        hit_count += line->count > 0;
    }
    g_string_append_printf(out, "LF:%d\nLH:%zu\n", g_tree_nnodes(file->lines), hit_count);
}

/* genhtml opens the path, so its bytes stay as they are unless they could start another record or
 * control a terminal. */
static void append_path(GString *out, const char *path, bool is_terminal)
{
    bool needs_escapes = is_terminal;
    for (const char *character = path; *character; character++)
        needs_escapes |= g_ascii_iscntrl(*character) && *character != '\t';
    if (needs_escapes)
        append_printable(out, path);
    else
        g_string_append(out, path);
}

/* Advances `line_index` and `function_index` past the next file of `coverage`. */
static void append_records(GString *out, const struct coverage *coverage, size_t *line_index,
                           size_t *function_index)
{
    g_autoptr(GTree) line_records = g_tree_new_full(compare_line_numbers, NULL, NULL, g_free);
    g_autoptr(GHashTable) first_lines = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct function_record));
    struct file_records file = {line_records, first_lines, functions};
    struct line_count *lines = (struct line_count *)coverage->lines->data;
    const char *path = lines[*line_index].file;
    for (; *line_index < coverage->lines->len && lines[*line_index].file == path; ++*line_index) {
        struct line_count *line = &lines[*line_index];
        get_line(&file, line->line)->count += line->count;
        if (!g_hash_table_contains(first_lines, line->function))
            g_hash_table_insert(first_lines, line->function, line);
    }
    for (; *function_index < coverage->functions->len; ++*function_index) {
        const struct function_coverage *entry = coverage->functions->pdata[*function_index];
        int order = g_strcmp0(entry->function->file, path);
        if (order > 0)
            break;
        if (!order && entry->function->line)
            add_function(&file, entry);
    }
    for (unsigned i = 0; i < functions->len; i++) {
        struct function_record *record = &g_array_index(functions, struct function_record, i);
        if (!record->coverage->ran)
            assign_unhit_function_line(&file, record, lines + *line_index);
    }
    append_functions(out, &file);
    append_lines(out, &file);
}

void lcov_write(struct output *output, const struct coverage *coverage)
{
    bool is_terminal = isatty(fileno(output->file));
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t line_index = 0, function_index = 0; line_index < coverage->lines->len;) {
        const char *path = g_array_index(coverage->lines, struct line_count, line_index).file;
        append_path(g_string_assign(out, "TN:\nSF:"), path, is_terminal);
        append_records(g_string_append_c(out, '\n'), coverage, &line_index, &function_index);
        g_string_append(out, "end_of_record\n");
        output_write(output, out->str, out->len);
    }
}
