/* heap: leaks, the peak, allocations, temporary blocks and growth by stack; size over time. */
#include "cli/export/flame_graph.h"
#include "cli/export/heap_pprof.h"
#include "cli/framework/memory_options.h"
#include "cli/framework/memory_rows.h"
#include "common/units.h"
#include "schema/analysis/memory/heap_tree.h"

#include <inttypes.h>

enum { TIMELINE = HEAP_MEASURE_COUNT };
static const char *const view_names[] = {[HEAP_LEAKED] = "leaks",
                                         [HEAP_AT_PEAK] = "peak",
                                         [HEAP_ALLOCATED] = "allocations",
                                         [HEAP_TEMPORARY] = "temporary",
                                         [HEAP_GROWTH] = "growth",
                                         [TIMELINE] = "timeline",
                                         NULL};
static const char *const kind_names[HEAP_NODE_KIND_COUNT] = {
    [HEAP_NODE_PROGRAM] = "heap", [HEAP_NODE_LIBC] = "libc", [HEAP_NODE_MAPPING] = "mmap"};

// clang-format off
#define UNCERTAIN_COLUMNS \
    {"uncertain_bytes", "Uncertain", CELL_BYTES, LAST_IN_CSV}, \
    {"uncertain_blocks", NULL, CELL_COUNT, LAST_IN_CSV}
#define UNCERTAIN_CELLS(amount) \
    make_optional_cell((amount).blocks || (amount).bytes, (amount).bytes), \
    make_optional_cell((amount).blocks || (amount).bytes, (amount).blocks)
// clang-format on

static const struct table_column leak_columns[] = {
    {"bytes", "Bytes", CELL_BYTES, 0},
    {"blocks", "Blocks", CELL_COUNT, 0},
    {"time_ns", "First", CELL_TIME, 0},
    THREAD_COLUMNS,
    {"address", "Address", CELL_ADDRESS, OPTIONAL},
    {"span", "Span", CELL_TEXT, 0},
    UNCERTAIN_COLUMNS,
    STACK_COLUMNS,
    {},
};

static const struct table_column growth_columns[] = {
    {"bytes", "Growth", CELL_BYTES, 0},
    {"blocks", "Blocks", CELL_COUNT, 0},
    {"start_bytes", "At start", CELL_BYTES, OPTIONAL},
    {"end_bytes", "At end", CELL_BYTES, 0},
    {"kind", "Kind", CELL_TEXT, 0},
    UNCERTAIN_COLUMNS,
    STACK_COLUMNS,
    {},
};

static const struct table_column amount_columns[] = {
    {"bytes", "Bytes", CELL_BYTES, 0},
    {"blocks", "Blocks", CELL_COUNT, 0},
    {"percent", "Share", CELL_PERCENT, OPTIONAL},
    {"lifetime_ns", "Lifetime", CELL_DURATION, 0},
    {"libc", NULL, CELL_FLAG, 0},
    STACK_COLUMNS,
    {},
};

static const struct table_column step_columns[] = {
    {"time_ns", "Time", CELL_TIME, 0},
    {"peak_bytes", "Peak", CELL_BYTES, WITH_BAR},
    {"bytes", "At end", CELL_BYTES, 0},
    {"blocks", "Blocks", CELL_COUNT, OPTIONAL},
    {"allocations", "Made", CELL_COUNT, 0},
    {"largest_bytes", "Largest", CELL_BYTES, 0},
    STACK_COLUMNS,
    {},
};

static const struct flame_weight byte_weight = FLAME_WEIGHT("_bytes", CELL_BYTES, "blocks");
static const struct flame_weight block_weight = FLAME_WEIGHT("_blocks", CELL_COUNT, "blocks");

static gboolean each_block, libc;
static char *within, *step;

static bool is_measured_in_blocks(int view)
{
    return view == HEAP_ALLOCATED || view == HEAP_TEMPORARY;
}

static void add_leak(struct query *query, struct stacks *stacks, const struct stack *stack,
                     const struct block *first, struct amount amount, struct amount uncertain)
{
    struct source_location location = stack_get_user_location(stacks, stack);
    g_autofree char *text = format_stack(stacks, stack, query_has_format(query, "table"));
    table_add(query->table,
              (struct cell[]){make_number_cell(amount.bytes), make_number_cell(amount.blocks),
                              make_nonzero_cell(first->allocated_ns), THREAD_CELLS(first->thread),
                              make_nonzero_cell(first->address), make_text_cell(first->span),
                              UNCERTAIN_CELLS(uncertain), LOCATION_CELLS(query, location),
                              make_text_cell(text)});
}

static void add_leaked_block(const struct block *block, bool is_uncertain,
                             const struct stack_totals *totals, struct stacks *stacks, void *query)
{
    struct amount amount = {1, block->size};
    if (block->is_libc_owned == libc)
        add_leak(query, stacks, totals->stack, block, amount,
                 is_uncertain ? amount : (struct amount){});
}

static void add_stacks(struct query *query, struct stacks *stacks, const GPtrArray *listed,
                       enum heap_measure measure)
{
    struct amount sum = sum_heap_totals(listed, measure);
    for (size_t i = 0; i < listed->len; i++) {
        const struct stack_totals *totals = listed->pdata[i];
        struct amount amount = totals->amounts[measure];
        if (measure == HEAP_LEAKED) {
            add_leak(query, stacks, totals->stack, &totals->first_leak, amount,
                     totals->uncertain_leaks);
            continue;
        }
        struct source_location location = stack_get_user_location(stacks, totals->stack);
        g_autofree char *text =
            format_stack(stacks, totals->stack, query_has_format(query, "table"));
        if (measure == HEAP_GROWTH) {
            table_add(query->table,
                      (struct cell[]){make_number_cell(amount.bytes),
                                      make_number_cell(amount.blocks),
                                      make_number_cell(totals->initial.bytes),
                                      make_number_cell(totals->initial.bytes + amount.bytes),
                                      make_text_cell(kind_names[totals->kind]),
                                      UNCERTAIN_CELLS(totals->uncertain_growth),
                                      LOCATION_CELLS(query, location), make_text_cell(text)});
            continue;
        }
        table_add(query->table,
                  (struct cell[]){make_number_cell(amount.bytes), make_number_cell(amount.blocks),
                                  is_measured_in_blocks(measure)
                                      ? make_percent_cell(amount.blocks, sum.blocks)
                                      : make_percent_cell(amount.bytes, sum.bytes),
                                  make_optional_cell(measure == HEAP_TEMPORARY,
                                                     totals->temporary_ns / amount.blocks),
                                  make_number_cell(totals->kind == HEAP_NODE_LIBC),
                                  LOCATION_CELLS(query, location), make_text_cell(text)});
    }
}

static void add_steps(struct query *query, const struct heap_profile *profile)
{
    struct stacks *stacks = profile->stacks;
    for (size_t i = 0; profile->totals->len && i < profile->steps->len; i++) {
        const struct heap_step *heap_step = &g_array_index(profile->steps, struct heap_step, i);
        struct source_location location =
            heap_step->largest ? stack_get_user_location(stacks, heap_step->largest->stack)
                               : (struct source_location){0};
        g_autofree char *text = heap_step->largest ? format_stack(stacks, heap_step->largest->stack,
                                                                  query_has_format(query, "table"))
                                                   : NULL;
        table_add(query->table,
                  (struct cell[]){make_number_cell(get_step_start(profile->request.steps, i)),
                                  make_number_cell(heap_step->peak_bytes),
                                  make_number_cell(heap_step->in_use.bytes),
                                  make_number_cell(heap_step->in_use.blocks),
                                  make_number_cell(heap_step->allocated.blocks),
                                  make_nonzero_cell(heap_step->largest_bytes),
                                  LOCATION_CELLS(query, location), make_text_cell(text)});
    }
}

static char *format_amount(struct amount amount)
{
    g_autofree char *bytes = format_number(CELL_BYTES, amount.bytes);
    g_autofree char *blocks = format_number(CELL_COUNT, amount.blocks);
    return g_strdup_printf("%s in %s block%s", bytes, blocks, amount.blocks == 1 ? "" : "s");
}

static void add_unfinished_process_note(const struct selection *selection)
{
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        if (process->state != PROCESS_EXITED) {
            trace_add_note(selection->trace,
                           "pid %" PRId64
                           " was not seen to reach exit(), so the blocks that it still "
                           "had in use count as leaks",
                           process->pid);
            return;
        }
    }
}

static void add_uncertain_leaks_note(struct trace *trace, const GPtrArray *listed)
{
    uint64_t block_count = 0;
    for (size_t i = 0; i < listed->len; i++)
        block_count += ((const struct stack_totals *)listed->pdata[i])->uncertain_leaks.blocks;
    g_autofree char *count = format_number(CELL_COUNT, block_count);
    if (block_count)
        trace_add_note(trace,
                       "%s of the listed blocks may have been freed during a later gap in the "
                       "recording; 'instr-query gaps' lists the gaps",
                       count);
}

static void add_resolution_note(const struct query *query, const struct heap_profile *profile)
{
    if (!profile->is_from_summaries)
        return;
    struct window given = query->selection->window;
    g_autoptr(GString) note =
        g_string_new("events were dropped or never stored, so this answer is from summaries");
    g_autofree char *resolution = format_number(CELL_DURATION, profile->resolution_ns);
    if (profile->resolution_ns)
        g_string_append_printf(note, ", at a resolution of %s", resolution);
    g_autofree char *from = format_number(CELL_TIME, profile->window.from_ns - query->origin_ns);
    g_autofree char *to = format_number(CELL_TIME, profile->window.to_ns - query->origin_ns);
    if (profile->window.from_ns != given.from_ns)
        g_string_append_printf(note, "; --from was moved to %s", from);
    if (profile->window.to_ns != given.to_ns)
        g_string_append_printf(note, "; --to was moved to %s", to);
    trace_add_note(query->trace, "%s", note->str);
    g_autofree char *uncertain = format_number(CELL_BYTES, profile->uncertain_peak_bytes);
    if (profile->request.measure == HEAP_AT_PEAK && profile->uncertain_peak_bytes)
        trace_add_note(query->trace,
                       "up to %s of the peak may have been freed before it: those blocks were in "
                       "use during a gap or a restart of the daemon",
                       uncertain);
    if (profile->request.measure == HEAP_AT_PEAK &&
        (query->selection->processes->len > 1 || query->selection->functions))
        trace_add_note(query->trace, "a peak of several processes, or of --function, is an "
                                     "estimate at that resolution");
}

static void add_totals_note(struct query *query, const struct heap_profile *profile,
                            const GPtrArray *listed, enum heap_measure measure)
{
    struct amount sum = sum_heap_totals(listed, measure),
                  all = sum_heap_totals(profile->totals, measure);
    g_autofree char *text = format_amount(sum);
    g_autofree char *time = format_number(CELL_TIME, profile->peak_ns - query->origin_ns);
    if (sum.blocks && measure == HEAP_AT_PEAK)
        trace_add_note(query->trace, "the peak is %s%s, at %s",
                       profile->uncertain_peak_bytes ? "at most " : "", text, time);
    else if ((sum.blocks || sum.bytes) && query_has_format(query, "table"))
        trace_add_note(query->trace, "%s: %s in all", view_names[measure], text);
    if (measure != HEAP_LEAKED)
        return;
    if (sum.blocks)
        add_unfinished_process_note(query->selection);
    add_uncertain_leaks_note(query->trace, listed);
    g_autofree char *rest =
        format_amount((struct amount){all.blocks - sum.blocks, all.bytes - sum.bytes});
    if (!libc && all.blocks > sum.blocks)
        trace_add_note(query->trace, "libc keeps %s for itself; --libc lists them", rest);
}

static bool write_stacks(struct query *query, const struct heap_profile *profile,
                         enum heap_measure measure, GError **error)
{
    g_autoptr(GPtrArray) listed = heap_profile_list_stacks(profile, measure, libc);
    if (query_has_format(query, "pprof")) {
        write_heap_pprof(query, listed, measure);
    } else if (!query->table) {
        bool bytes = !is_measured_in_blocks(measure);
        g_autoptr(CallTree) tree = build_heap_call_tree(listed, measure, bytes);
        query->limit = query->options->limit;
        if (!write_flame(query, tree, bytes ? &byte_weight : &block_weight, 0, error))
            return false;
    } else if (!each_block) {
        add_stacks(query, profile->stacks, listed, measure);
    }
    query->empty = !listed->len;
    const char *reason = measure == HEAP_LEAKED   ? "nothing leaked"
                         : measure == HEAP_GROWTH ? "no stack grew"
                                                  : "there are no such blocks";
    if (profile->is_from_summaries && profile->totals->len && !listed->len) {
        trace_add_note(query->trace, "%s", reason);
        query->explained = true;
    }
    add_note_if_empty(query, profile->totals->len, reason);
    add_totals_note(query, profile, listed, measure);
    return true;
}

static bool check_options(const struct query *query, int view, bool as_rows, GError **error)
{
    if ((each_block || libc) && view != HEAP_LEAKED)
        return fail(error, "--blocks and --libc are for 'heap leaks'");
    if (within && view != HEAP_TEMPORARY)
        return fail(error, "--within is for 'heap temporary'");
    if (step && view != TIMELINE)
        return fail(error, "--step is for 'heap timeline'");
    if (!as_rows && (view == TIMELINE || each_block))
        return fail(error, "--format %s shows stacks, not %s", query->format,
                    each_block ? "single blocks" : "a timeline");
    return true;
}

static bool start_table(struct query *query, int view, GError **error)
{
    if (view == TIMELINE) {
        query->limit = query->options->limit;
        return query_create_table(query, step_columns, NULL, error);
    }
    if (view == HEAP_GROWTH)
        return query_create_table(query, growth_columns, "bytes,stack", error);
    if (view == HEAP_LEAKED)
        return query_create_table(query, leak_columns, each_block ? "time,address" : "bytes,time",
                                  error);
    return query_create_table(query, amount_columns,
                              is_measured_in_blocks(view) ? "blocks,bytes,stack" : "bytes,stack",
                              error);
}

static bool run_heap(struct query *query, GError **error)
{
    struct steps steps;
    struct heap_request request = {
        .depth = query->options->depth, .on_leak = each_block ? add_leaked_block : NULL, query};
    bool as_rows = parse_table_format(query->format, &(enum table_format){0});
    int view = parse_choice("heap", query->arguments[0], view_names, error);
    if (view < 0 || !check_options(query, view, as_rows, error) ||
        (within && !parse_duration(within, &request.temporary_ns, error)) ||
        (view == TIMELINE &&
         !parse_step_option(&steps, find_heap_window(query->selection), step, error)) ||
        (as_rows && !start_table(query, view, error)))
        return false;
    request.steps = view == TIMELINE ? &steps : NULL;
    request.measure = view == TIMELINE ? HEAP_AT_PEAK : view;
    g_autoptr(HeapProfile) profile = heap_profile_read(query->selection, query->catalog, request);
    add_resolution_note(query, profile);
    if (view != TIMELINE)
        return write_stacks(query, profile, view, error);
    add_steps(query, profile);
    return true;
}

// clang-format off
static const GOptionEntry options[] = {
    {"blocks", 0, 0, G_OPTION_ARG_NONE, &each_block, "leaks: a row per block, in the order they were made", NULL},
    {"libc", 0, 0, G_OPTION_ARG_NONE, &libc, "leaks: the blocks that libc keeps for itself", NULL},
    {"within", 0, 0, G_OPTION_ARG_STRING, &within, "temporary: freed within this time, not before the thread's next allocation", "DURATION"},
    STEP_OPTION(step),
    {},
};
// clang-format on

const struct command heap_command = {
    .name = "heap",
    .arguments = "[VIEW]",
    .max_arguments = 1,
    .summary = "Heap blocks by call stack: leaks, peak, growth, allocations, temporary or timeline",
    .example = "heap peak --format svg -o peak.svg",
    .options = options,
    .formats = (const char *const[]){"svg", "folded", "pprof", NULL},
    .default_limit = 30,
    .ignores = OPTION_MIN_DURATION,
    .event_kind = EVENT_ALLOCATE,
    .built_with = "the 'heap' or 'memory' preset, or allocated nothing",
    .run = run_heap,
};
