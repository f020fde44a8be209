#include "collectord/session/mode_control.h"

#include "collectord/session/mapping.h"
#include "collectord/session/process.h"
#include "collectord/session/threads.h"
#include "common/units.h"

enum {
    /* The size of a chunk while the policy waits for its summary: a quarter of a burst. */
    EARLY_CHUNK_TIMED_OPS = 2 * BURST_CALLS / 4,
    MAX_FUNCTIONS_PER_FLIP = 256,
};
/* A little less than four ticks. */
#define REVIEW_INTERVAL_NS (1900 * NS_PER_MS)
/* Each probe costs the process about 0.3 us per short tag, which these keep under 0.3%. */
#define MIN_PROBE_INTERVAL_NS (20 * NS_PER_MS)
#define PROBE_INTERVAL_NS_PER_TAG UINT64_C(100'000)

/* A counter would not be sampled, and needs room in the shared file. */
static bool can_count(const struct process *process)
{
    const struct mapping *mapping = mappings_get_current(process->mappings);
    return process->entry.sample <= 1 && mapping && mapping->has_counters;
}

static struct call_limits get_limits(const struct process *process)
{
    double budget = can_count(process) ? process->collector->settings.overhead_budget : 0;
    return compute_call_limits(process->usage.last, get_record_costs(), budget);
}

void modes_start(struct process *process)
{
    struct collector *collector = process->collector;
    usage_meter_start(&process->usage, (pid_t)process->entry.pid);
    process->modes = (struct mode_state){
        .decisions = mode_decisions_new(get_limits(process)),
        .table = mode_table_new(&process->modules, collector->mode_random),
        .sampled_process = sampled_process_new(collector->sampler),
        .counted_functions = g_hash_table_new(NULL, NULL),
        .reviewed_ns = get_monotonic_ns(),
    };
}

void modes_clear(struct process *process)
{
    mode_decisions_unref(process->modes.decisions);
    mode_table_free(process->modes.table);
    sampled_process_free(process->modes.sampled_process);
    g_hash_table_unref(process->modes.counted_functions);
}

static void update_sampling(struct process *process)
{
    const struct mapping *mapping = mappings_get_current(process->mappings);
    sampled_process_set_mapping(process->modes.sampled_process,
                                mode_table_get_untimed_count(process->modes.table) ? mapping
                                                                                   : NULL);
}

void modes_attach(struct process *process)
{
    if (!process_get_header(process))
        return;
    mode_table_attach(process->modes.table, &process_get_header(process)->modes, process->decoder);
    mode_decisions_set_limits(process->modes.decisions, get_limits(process));
    update_sampling(process);
}

static void publish_modes(struct process *process)
{
    mode_table_publish(process->modes.table);
    process->modes.published_ns = get_monotonic_ns();
}

static void update_counted_functions(struct process *process, const GArray *changes)
{
    struct mode_state *modes = &process->modes;
    for (size_t i = 0; i < changes->len; i++) {
        struct mode_change change = g_array_index(changes, struct mode_change, i);
        void *key = (void *)change.function;
        bool is_counted = change.mode == MODE_COUNTED;
        if (is_counted == g_hash_table_contains(modes->counted_functions, key))
            continue;
        threads_wait_for_decoders(process);
        if (!is_counted) {
            g_hash_table_remove(modes->counted_functions, key);
            continue;
        }
        g_hash_table_add(modes->counted_functions, key);
        modes->counted_since_ns = process_get_now_ns(process);
        modes->needs_pop = process->collector->is_reap_requested = true;
    }
}

static void apply_changes(struct process *process, GArray *changes)
{
    for (size_t i = 0; i < changes->len; i++) {
        struct mode_change *change = &g_array_index(changes, struct mode_change, i);
        if (mode_table_set(process->modes.table, change->function, change->mode))
            continue;
        /* The function keeps its clock reads, and the policy stops asking. */
        mode_decisions_pin(process->modes.decisions, change->function);
        change->mode = MODE_TIMED;
    }
    publish_modes(process);
    update_sampling(process);
    update_counted_functions(process, changes);
}

static bool is_probe_due(const struct mode_state *modes)
{
    uint64_t interval_ns = MAX(MIN_PROBE_INTERVAL_NS,
                               mode_table_get_tag_count(modes->table) * PROBE_INTERVAL_NS_PER_TAG);
    return mode_table_get_untimed_count(modes->table) &&
           get_monotonic_ns() - modes->published_ns >= interval_ns;
}

void modes_apply(struct process *process)
{
    struct mode_state *modes = &process->modes;
    if (!process->has_thread_list || !process_get_header(process))
        return;
    process_decoder_set_timed_op_limit(
        process->decoder,
        mode_decisions_need_early_chunks(modes->decisions) ? EARLY_CHUNK_TIMED_OPS : 0);
    g_autoptr(GArray) changes = mode_decisions_take_changes(modes->decisions);
    if (changes)
        apply_changes(process, changes);
    else if (is_probe_due(modes))
        publish_modes(process);
}

void modes_flip_randomly(struct process *process)
{
    GRand *random = process->collector->mode_random;
    if (!process->has_thread_list)
        return;
    const GArray *functions = mode_table_get_functions(process->modes.table);
    uint32_t first = g_rand_int(random) / 2;
    for (uint32_t i = first; i < first + MIN(functions->len, MAX_FUNCTIONS_PER_FLIP); i++)
        mode_decisions_adopt(process->modes.decisions,
                             g_array_index(functions, uint64_t, i % functions->len), MODE_UNTIMED);
    modes_apply(process);
}

void modes_adopt(struct process *process)
{
    if (!process_get_header(process))
        return;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct mode_change));
    mode_table_adopt(process->modes.table, changes);
    for (size_t i = 0; i < changes->len; i++) {
        struct mode_change change = g_array_index(changes, struct mode_change, i);
        mode_decisions_adopt(process->modes.decisions, change.function, change.mode);
    }
    modes_apply(process);
}

void modes_pop_counted(struct process *process)
{
    process->modes.needs_pop = false;
    if (g_hash_table_size(process->modes.counted_functions))
        threads_pop_disabled(process, process->modes.counted_since_ns);
}

void modes_tick(struct process *process)
{
    struct mode_state *modes = &process->modes;
    process->usage.current.limited_calls += mode_decisions_take_limited_calls(modes->decisions);
    usage_meter_end_interval(&process->usage);
    mode_decisions_set_limits(modes->decisions, get_limits(process));
    uint64_t elapsed_ns = get_monotonic_ns() - modes->reviewed_ns;
    if (elapsed_ns >= REVIEW_INTERVAL_NS) {
        mode_decisions_review(modes->decisions, elapsed_ns);
        modes->reviewed_ns += elapsed_ns;
    }
    modes_apply(process);
    sampled_process_retain_threads(modes->sampled_process, process->threads);
}
