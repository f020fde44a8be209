#include "schema/analysis/memory/heap_profile.h"

#include "schema/analysis/base/scope.h"
#include "schema/analysis/memory/heap_rows.h"
#include "schema/reader/summary_need.h"

static struct amount get_block_amount(const struct block *block)
{
    return (struct amount){1, block->size};
}

/* A sum of summaries is negative if earlier ones were dropped, and growth is if a stack shrank. */
static struct amount remove_negative_parts(struct amount amount)
{
    return (struct amount){MAX((int64_t)amount.blocks, 0), MAX((int64_t)amount.bytes, 0)};
}

static struct amount limit_amount(struct amount amount, struct amount limit)
{
    amount = remove_negative_parts(amount);
    return (struct amount){MIN(amount.blocks, limit.blocks), MIN(amount.bytes, limit.bytes)};
}

/* Returns the totals of `stack` and `kind`, or null if no selected function is on that stack. */
static struct stack_totals *get_stack_totals(struct heap_profile *profile,
                                             const struct stack *stack, enum heap_node_kind kind)
{
    GHashTable *by_stack = profile->by_stack[kind];
    struct stack_totals *totals;
    if (g_hash_table_lookup_extended(by_stack, stack, NULL, (void **)&totals))
        return totals;
    totals = NULL;
    if (stack_is_selected(stack, profile->selection)) {
        const struct stack *truncated =
            stack_truncate(profile->stacks, stack, profile->request.depth);
        /* A truncated stack is keyed by its address plus 1, because it can equal a whole stack. */
        if (!(totals = g_hash_table_lookup(by_stack, (const char *)truncated + 1))) {
            totals = g_new(struct stack_totals, 1);
            *totals = (struct stack_totals){.stack = truncated, .kind = kind};
            g_ptr_array_add(profile->totals, totals);
            g_hash_table_insert(by_stack, (char *)truncated + 1, totals);
        }
    }
    g_hash_table_insert(by_stack, (void *)stack, totals);
    return totals;
}

static struct stack_totals *get_block_totals(struct heap_profile *profile,
                                             const struct block *block)
{
    return get_stack_totals(profile, block->stack,
                            block->is_libc_owned ? HEAP_NODE_LIBC : HEAP_NODE_PROGRAM);
}

/* Updates the stack's amount at the latest peak lazily: call it before each change of `in_use`. */
static void update_peak_share(const struct heap_profile *profile, struct stack_totals *totals)
{
    if (totals->peak_number != profile->peak_number)
        totals->amounts[HEAP_AT_PEAK] = totals->in_use;
    totals->peak_number = profile->peak_number;
}

static void update_peak(struct heap_profile *profile, uint64_t time_ns)
{
    struct amount in_use = remove_negative_parts(profile->now.in_use);
    profile->now.peak_bytes = MAX(profile->now.peak_bytes, in_use.bytes);
    if (in_use.bytes > profile->peak.bytes) {
        profile->peak = in_use;
        profile->peak_ns = time_ns;
        profile->uncertain_peak_bytes = limit_amount(profile->uncertain, in_use).bytes;
        profile->peak_number++;
    }
}

static void close_step(struct heap_profile *profile)
{
    struct heap_step *step = &profile->now;
    if (!step->largest || step->largest_bytes != step->largest->in_use.bytes ||
        step->allocated.blocks) {
        step->largest = NULL;
        step->largest_bytes = 0;
        for (size_t i = 0; step->in_use.bytes && i < profile->totals->len; i++) {
            const struct stack_totals *totals = profile->totals->pdata[i];
            if (remove_negative_parts(totals->in_use).bytes > step->largest_bytes) {
                step->largest = totals;
                step->largest_bytes = totals->in_use.bytes;
            }
        }
    }
    struct heap_step closed = *step;
    closed.in_use = remove_negative_parts(step->in_use);
    g_array_append_val(profile->steps, closed);
    step->allocated = (struct amount){0};
    step->peak_bytes = closed.in_use.bytes;
}

static void advance_time(struct heap_profile *profile, uint64_t time_ns)
{
    struct window window = profile->window;
    if (!profile->in_window && time_ns >= window.from_ns) {
        profile->in_window = true;
        update_peak(profile, window.from_ns);
    }
    const struct steps *steps = profile->request.steps;
    while (steps && profile->steps->len < steps->count &&
           time_ns >= MIN(get_step_start(steps, profile->steps->len + 1), steps->window.to_ns))
        close_step(profile);
}

static void update_usage(struct heap_profile *profile, struct stack_totals *totals,
                         struct amount change)
{
    update_peak_share(profile, totals);
    amount_add(&totals->in_use, change);
    amount_add(&profile->now.in_use, change);
}

static const struct process *find_last_process(const struct selection *selection)
{
    const struct process *last = NULL;
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        if (!process->ended_ns)
            return process;
        if (!last || process->ended_ns >= last->ended_ns)
            last = process;
    }
    return last;
}

/* True if the memory that `process` has at its end counts as in use at the end of the window. The
 * last process keeps it, or a whole run would never show growth. */
static bool keeps_final_memory(const struct heap_profile *profile, const struct process *process)
{
    /* A summary has the true time of an end, also in a process that stands for many. */
    return process == profile->last_process || !process->ended_ns ||
           (!profile->is_from_summaries && process->ended_ns >= profile->window.to_ns);
}

/* `change` happened to the amount in use at `time_ns`. `is_kept` marks the end of a process for
 * which keeps_final_memory is true: that is no negative growth. */
static void add_growth(const struct heap_profile *profile, struct stack_totals *totals,
                       struct amount change, uint64_t time_ns, bool is_kept)
{
    if (time_ns < profile->window.from_ns)
        amount_add(&totals->initial, change);
    else if (time_ns < profile->window.to_ns && !is_kept)
        amount_add(&totals->amounts[HEAP_GROWTH], change);
}

static uint64_t get_gap_end(GHashTable *gap_ends, const struct process *process)
{
    return (uintptr_t)g_hash_table_lookup(gap_ends, process);
}

static bool is_thread_selected(const struct heap_profile *profile, const struct thread *thread)
{
    return profile->selection->all_threads || selection_has_thread(profile->selection, thread);
}

static void on_allocate(struct block *block, void *data)
{
    struct heap_profile *profile = data;
    if (!is_thread_selected(profile, block->thread))
        return;
    struct stack_totals *totals = block->user = get_block_totals(profile, block);
    if (!totals)
        return;
    advance_time(profile, block->allocated_ns);
    update_usage(profile, totals, get_block_amount(block));
    if (!window_contains_time(profile->window, block->allocated_ns))
        return;
    amount_add(&totals->amounts[HEAP_ALLOCATED], get_block_amount(block));
    amount_add(&profile->now.allocated, get_block_amount(block));
    update_peak(profile, block->allocated_ns);
}

static void add_block_growth(struct heap_profile *profile, const struct block *block,
                             struct block_end end)
{
    struct stack_totals *totals = get_block_totals(profile, block);
    struct amount amount = get_block_amount(block);
    add_growth(profile, totals, amount, block->allocated_ns, false);
    bool is_kept = !end.thread && keeps_final_memory(profile, block->thread->process);
    add_growth(profile, totals, amount_negate(amount), end.time_ns, is_kept);
    if ((is_kept || end.time_ns >= profile->window.to_ns) &&
        block->allocated_ns < get_gap_end(profile->window_gap_ends, block->thread->process))
        amount_add(&totals->uncertain_growth, amount);
}

static void on_end(struct block *block, struct block_end end, void *data)
{
    struct heap_profile *profile = data;
    const struct heap_request *request = &profile->request;
    struct stack_totals *totals = block->user;
    if (!totals)
        return;
    struct amount amount = get_block_amount(block);
    advance_time(profile, end.time_ns);
    update_usage(profile, totals, amount_negate(amount));
    if (request->measure == HEAP_GROWTH)
        add_block_growth(profile, block, end);
    if (!window_contains_time(profile->window, block->allocated_ns))
        return;
    uint64_t lifetime_ns = end.time_ns - block->allocated_ns;
    if (!end.thread) {
        totals = get_block_totals(profile, block); /* `is_libc_owned` may have changed */
        amount_add(&totals->amounts[HEAP_LEAKED], amount);
        bool is_uncertain =
            block->allocated_ns < get_gap_end(profile->gap_ends, block->thread->process);
        if (is_uncertain)
            amount_add(&totals->uncertain_leaks, amount);
        if (!totals->first_leak.serial || block->serial < totals->first_leak.serial)
            totals->first_leak = *block;
        if (request->on_leak)
            request->on_leak(block, is_uncertain, totals, profile->stacks, request->data);
    } else if (request->temporary_ns ? lifetime_ns <= request->temporary_ns : end.is_temporary) {
        amount_add(&totals->amounts[HEAP_TEMPORARY], amount);
        totals->temporary_ns += lifetime_ns;
    }
}

static void on_mapping_change(const struct mapping_change *mapping, void *data)
{
    struct heap_profile *profile = data;
    struct stack_totals *totals = is_thread_selected(profile, mapping->thread)
                                      ? get_stack_totals(profile, mapping->stack, HEAP_NODE_MAPPING)
                                      : NULL;
    if (!totals)
        return;
    bool is_kept = mapping->is_process_end && keeps_final_memory(profile, mapping->thread->process);
    add_growth(profile, totals, mapping->change, mapping->time_ns, is_kept);
    if (mapping->time_ns < get_gap_end(profile->window_gap_ends, mapping->thread->process) &&
        !mapping->is_process_end)
        amount_add(&totals->uncertain_growth, mapping->change);
}

static void read_events(struct heap_profile *profile, struct catalog *catalog)
{
    struct heap_listener listener = {
        on_allocate, on_end, profile->request.measure == HEAP_GROWTH ? on_mapping_change : NULL,
        profile};
    profile->replay = replay_heap(profile->selection, catalog, listener);
    profile->stacks = profile->replay->stacks;
    while (replay_advance(profile->replay))
        continue;
}

/* Adds every counter of `entry` but COUNTER_CHANGE_AT_PEAK, which has been added. */
static void add_entry(struct heap_profile *profile, struct stack_totals *totals,
                      const struct heap_entry *entry, const struct heap_row *row)
{
    const struct amount *counters = entry->amounts;
    struct amount kept = counters[COUNTER_CHANGE];
    amount_add(&kept, counters[COUNTER_ENDED]);
    add_growth(profile, totals, kept, row->end_ns, false);
    add_growth(profile, totals, amount_negate(counters[COUNTER_ENDED]), row->end_ns,
               keeps_final_memory(profile, row->process));
    if (row->end_ns < profile->window.to_ns && get_gap_end(profile->window_gap_ends, row->process))
        amount_add(&totals->uncertain_growth, counters[COUNTER_UNCERTAIN]);
    if (totals->kind == HEAP_NODE_MAPPING)
        return;
    update_usage(profile, totals,
                 amount_subtract(counters[COUNTER_CHANGE], counters[COUNTER_CHANGE_AT_PEAK]));
    amount_add(&totals->amounts[HEAP_LEAKED], kept);
    amount_add(&totals->uncertain_leaks, counters[COUNTER_UNCERTAIN]);
    if (!window_contains_time(profile->window, row->end_ns))
        return;
    amount_add(&totals->amounts[HEAP_ALLOCATED], counters[COUNTER_ALLOCATED]);
    amount_add(&profile->now.allocated, counters[COUNTER_ALLOCATED]);
    amount_add(&totals->amounts[HEAP_TEMPORARY], counters[COUNTER_TEMPORARY]);
    totals->temporary_ns += entry->temporary_ns;
}

/* A summary gives the heap at two times: that of its peak, and its end. */
static void add_summary(struct heap_profile *profile, struct catalog *catalog,
                        const struct heap_summary *summary, const struct heap_row *row)
{
    const struct heap_entry *entries = (struct heap_entry *)summary->entries->data;
    size_t count = summary->entries->len;
    g_autofree struct stack_totals **totals = g_new0(struct stack_totals *, count + 1);
    advance_time(profile, summary->peak_ns);
    for (size_t i = 0; i < count; i++) {
        struct heap_node *leaf = entries[i].leaf;
        if (leaf->kind != HEAP_NODE_MAPPING || profile->request.measure == HEAP_GROWTH)
            totals[i] = get_stack_totals(profile, intern_heap_stack(profile->stacks, catalog, leaf),
                                         leaf->kind);
        if (!totals[i] || leaf->kind == HEAP_NODE_MAPPING)
            continue;
        update_usage(profile, totals[i], entries[i].amounts[COUNTER_CHANGE_AT_PEAK]);
        amount_add(&profile->uncertain, entries[i].amounts[COUNTER_UNCERTAIN]);
    }
    if (summary->peak_ns && window_contains_time(profile->window, summary->peak_ns))
        update_peak(profile, summary->peak_ns);
    advance_time(profile, row->end_ns);
    for (size_t i = 0; i < count; i++)
        if (totals[i])
            add_entry(profile, totals[i], &entries[i], row);
    if (window_contains_time(profile->window, row->end_ns))
        update_peak(profile, row->end_ns);
}

/* Summaries do not say when a leaked block was allocated, so a window gives only a bound. */
static void limit_leaks_to_window(struct heap_profile *profile)
{
    for (size_t i = 0; i < profile->totals->len; i++) {
        struct stack_totals *totals = profile->totals->pdata[i];
        struct amount *leaked = &totals->amounts[HEAP_LEAKED];
        *leaked = limit_amount(*leaked, totals->amounts[HEAP_ALLOCATED]);
    }
}

static void read_summaries(struct heap_profile *profile, struct catalog *catalog,
                           const GArray *rows)
{
    struct trace *trace = profile->selection->trace;
    profile->stacks = stacks_new(catalog);
    g_autoptr(HeapNodes) nodes = heap_nodes_new();
    bool has_bounded_leaks = false;
    for (size_t i = 0; i < rows->len; i++) {
        const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
        struct heap_summary summary;
        if (!heap_summary_decode(&summary, row->data, nodes)) {
            trace_add_note(trace, "this answer lacks heap summaries that are damaged");
            continue;
        }
        if (row->is_first && summary.has_initial_blocks)
            trace_add_note(trace, "the earliest heap summaries were dropped, so the amounts in use "
                                  "lack the blocks from that time");
        if (summary.has_truncated_stacks)
            trace_add_note(trace, "the program allocated from too many different stacks, so some "
                                  "have only their innermost call");
        if (window_overlaps_interval(profile->window, row->start_ns, row->end_ns))
            profile->resolution_ns = MAX(profile->resolution_ns, row->end_ns - row->start_ns);
        else
            has_bounded_leaks = true;
        add_summary(profile, catalog, &summary, row);
        g_array_unref(summary.entries);
    }
    if (has_bounded_leaks)
        limit_leaks_to_window(profile);
    if (has_bounded_leaks && profile->request.measure == HEAP_LEAKED)
        trace_add_note(trace, "these are upper bounds: summaries do not say when a leaked block "
                              "was allocated; 'heap growth' compares two times");
}

static bool can_summaries_answer(const struct heap_profile *profile, const struct selection *whole)
{
    const struct heap_request *request = &profile->request;
    /* These measures depend only on the events from the start of the window on. */
    struct selection needed = *whole;
    if (request->measure != HEAP_AT_PEAK && request->measure != HEAP_GROWTH)
        needed.window.from_ns = profile->window.from_ns;
    return !request->on_leak && !request->temporary_ns &&
           profile->selection->threads->len == whole->threads->len &&
           needs_interval_summaries(&needed, INTERVAL_HEAP);
}

/* Adds the notes about the processes of `whole` that `rows` do not cover. */
static void report_unsummarized_processes(const struct selection *whole, const GArray *rows)
{
    g_autoptr(Selection) rest = widen_to_processes(whole);
    exclude_sampled_processes(rest, "which blocks were freed");
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < rows->len; i++)
        g_hash_table_add(runs, g_array_index(rows, struct heap_row, i).process->run);
    for (size_t i = 0; i < rest->processes->len; i++)
        if (!g_hash_table_contains(runs, ((struct process *)rest->processes->pdata[i])->run))
            g_hash_table_add(processes, rest->processes->pdata[i]);
    if (g_hash_table_size(processes))
        trace_add_note(whole->trace, "runs that have no heap summaries are left out; select one "
                                     "with --run to read its stored events");
}

/* Covers all threads of `whole`, since a block can be freed outside the selection. */
static GHashTable *find_gap_ends(const struct selection *whole, struct window window)
{
    GHashTable *ends = g_hash_table_new(NULL, NULL);
    struct selection part = *whole;
    part.window = window;
    g_autoptr(GArray) gaps = selection_list_gaps(&part);
    for (size_t i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        uint64_t end_ns = MIN(gap->end_ns, window.to_ns);
        if (end_ns > get_gap_end(ends, gap->process))
            g_hash_table_insert(ends, gap->process, (void *)end_ns);
    }
    return ends;
}

static void finish_totals(const struct heap_profile *profile, struct stack_totals *totals)
{
    update_peak_share(profile, totals);
    for (int measure = 0; measure < HEAP_MEASURE_COUNT; measure++)
        totals->amounts[measure] = remove_negative_parts(totals->amounts[measure]);
    totals->initial = remove_negative_parts(totals->initial);
    totals->uncertain_leaks = limit_amount(totals->uncertain_leaks, totals->amounts[HEAP_LEAKED]);
    totals->uncertain_growth = limit_amount(totals->uncertain_growth, totals->amounts[HEAP_GROWTH]);
}

struct window find_heap_window(const struct selection *selection)
{
    struct window window = find_recorded_window(selection);
    g_autoptr(Selection) whole = widen_to_processes(selection);
    g_autoptr(GArray) rows =
        needs_interval_summaries(whole, INTERVAL_HEAP) ? read_heap_rows(whole) : NULL;
    if (!rows || !rows->len)
        return window;
    window = (struct window){INT64_MAX, 0};
    for (size_t i = 0; i < rows->len; i++) {
        const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
        bool is_process_end = row->process->ended_ns && row->start_ns >= row->process->ended_ns;
        window.from_ns = MIN(window.from_ns, row->start_ns);
        window.to_ns = MAX(window.to_ns, row->end_ns + !is_process_end);
    }
    uint64_t from_ns = MAX(window.from_ns, selection->window.from_ns);
    return (struct window){from_ns, MAX(from_ns, MIN(window.to_ns, selection->window.to_ns))};
}

struct heap_profile *heap_profile_read(const struct selection *selection, struct catalog *catalog,
                                       struct heap_request request)
{
    struct heap_profile *profile = g_new(struct heap_profile, 1);
    *profile = (struct heap_profile){
        .request = request,
        .selection = selection,
        .totals = g_ptr_array_new_with_free_func(g_free),
        .steps = g_array_new(FALSE, FALSE, sizeof(struct heap_step)),
        .window = selection->window,
        .last_process = find_last_process(selection),
    };
    for (int kind = 0; kind < HEAP_NODE_KIND_COUNT; kind++)
        profile->by_stack[kind] = g_hash_table_new(NULL, NULL);
    g_autoptr(Selection) whole = widen_to_processes(selection);
    g_autoptr(GArray) rows = can_summaries_answer(profile, whole) ? read_heap_rows(whole) : NULL;
    profile->is_from_summaries = rows && rows->len;
    if (profile->is_from_summaries && !request.steps)
        profile->window = widen_to_heap_rows(rows, selection->window);
    profile->gap_ends = find_gap_ends(whole, WINDOW_ALL);
    profile->window_gap_ends = find_gap_ends(whole, profile->window);
    if (profile->is_from_summaries) {
        report_unsummarized_processes(whole, rows);
        read_summaries(profile, catalog, rows);
    } else {
        read_events(profile, catalog);
    }
    advance_time(profile, UINT64_MAX);
    for (size_t i = 0; i < profile->totals->len; i++)
        finish_totals(profile, profile->totals->pdata[i]);
    return profile;
}

void heap_profile_free(struct heap_profile *profile)
{
    if (!profile)
        return;
    if (profile->replay)
        replay_free(profile->replay);
    else
        stacks_free(profile->stacks);
    g_ptr_array_unref(profile->totals);
    g_array_unref(profile->steps);
    for (int kind = 0; kind < HEAP_NODE_KIND_COUNT; kind++)
        g_hash_table_unref(profile->by_stack[kind]);
    g_hash_table_unref(profile->gap_ends);
    g_hash_table_unref(profile->window_gap_ends);
    g_free(profile);
}

GPtrArray *heap_profile_list_stacks(const struct heap_profile *profile, enum heap_measure measure,
                                    bool libc)
{
    GPtrArray *listed = g_ptr_array_new();
    for (size_t i = 0; i < profile->totals->len; i++) {
        struct stack_totals *totals = profile->totals->pdata[i];
        struct amount amount = totals->amounts[measure];
        if ((measure == HEAP_GROWTH ? amount.bytes : amount.blocks) &&
            (measure != HEAP_LEAKED || (totals->kind == HEAP_NODE_LIBC) == libc))
            g_ptr_array_add(listed, totals);
    }
    return listed;
}

struct amount sum_heap_totals(const GPtrArray *totals, enum heap_measure measure)
{
    struct amount sum = {};
    for (size_t i = 0; i < totals->len; i++) {
        amount_add(&sum, ((const struct stack_totals *)totals->pdata[i])->amounts[measure]);
    }
    return sum;
}
