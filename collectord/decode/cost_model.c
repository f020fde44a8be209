/* A function's weight is its samples divided by its gaps. The gaps are not counted but derived from
 * the time that the old weight got. That closes a feedback loop, which corrects for the way each
 * interval is scaled to its measured length. The difference between the samples that a function
 * has had and those that its time would predict is its deficit, and later weights make up for it.
 * So over a run, each function's time follows its samples. */
#include "collectord/decode/cost_model.h"

#include "schema/format/chunk_profile.h"

#include <inttypes.h>
#include <math.h>

/* All in samples. */
static const double PRIOR_SAMPLES = 0.5; /* the strength of the prior: the mean of all gaps */
static const double MEMORY_SAMPLES = 32; /* of one function; older ones decay */
static const double MAX_DEFICIT = 256;
static const double MODEL_MEMORY_SAMPLES = 1024;
/* Stands in for no samples at all. The error that follows from it exceeds the estimates. */
static const double MIN_SAMPLES = 0.1;

/* The most that a deficit changes a weight by, as a factor. */
static const double MAX_CORRECTION = 4;
/* The least part of a gap's wall time that is taken to be the program's. */
static const double MIN_PROGRAM_FRACTION = 1.0 / 16;
static const double MAX_GAP_NS = 100'000;

enum {
    POINT_PERIOD_NS = 4000,
    /* A second pass over a chunk costs as much as the first. Past an initial allowance, it is made
     * for at most one gap in REFIT_PERIOD. */
    INITIAL_REFIT_GAPS = 1 << 20,
    REFIT_PERIOD = 32,
};

struct function_cost {
    double samples;
    double exposure; /* the samples that it would have had if its gaps took 1 ns each */
    double deficit;
};

struct cost_model {
    struct tracer_costs costs;

    GMutex mutex;
    GHashTable *functions; /* (void *)key -> struct function_cost; key 0 stands for no call */
    double wall_ns, gap_count, sample_count; /* of recent intervals that were divided by weights */
    int64_t refit_budget;                    /* in gaps */
};

struct cost_model *cost_model_new(struct tracer_costs costs)
{
    struct cost_model *model = g_new(struct cost_model, 1);
    *model = (struct cost_model){.costs = costs,
                                 .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                 .refit_budget = INITIAL_REFIT_GAPS};
    g_mutex_init(&model->mutex);
    return model;
}

void cost_model_free(struct cost_model *model)
{
    g_hash_table_unref(model->functions);
    g_mutex_clear(&model->mutex);
    g_free(model);
}

/* `index` is as in chunk.gap_weights. */
static struct function_cost *get_function_cost(struct cost_model *model, const struct chunk *chunk,
                                               uint32_t index)
{
    void *key = index < chunk->functions->len
                    ? (void *)g_array_index(chunk->functions, uint64_t, index)
                    : NULL;
    struct function_cost *cost = g_hash_table_lookup(model->functions, key);
    if (!cost)
        g_hash_table_insert(model->functions, key, cost = g_new0(struct function_cost, 1));
    return cost;
}

static double get_record_ns(const struct cost_model *model)
{
    return model->costs.untimed_ps / 1000.0;
}

static void set_weights(struct cost_model *model, struct chunk *chunk)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&model->mutex);
    double mean_ns = model->wall_ns > 0
                         ? model->wall_ns / model->gap_count
                         : get_record_ns(model) + (double)DEFAULT_GAP_WEIGHT / GAP_WEIGHT_PER_NS;
    g_array_set_size(chunk->gap_weights, chunk->functions->len + 1);
    for (uint32_t i = 0; i < chunk->gap_weights->len; i++) {
        const struct function_cost *cost = get_function_cost(model, chunk, i);
        double samples = cost->samples + PRIOR_SAMPLES;
        double wall_ns = samples / (cost->exposure + PRIOR_SAMPLES / mean_ns);
        double program_ns = MAX(wall_ns - get_record_ns(model), wall_ns * MIN_PROGRAM_FRACTION);
        double correction = CLAMP(exp(cost->deficit / samples), 1 / MAX_CORRECTION, MAX_CORRECTION);
        g_array_index(chunk->gap_weights, uint32_t, i) =
            (uint32_t)ceil(MIN(program_ns * correction, MAX_GAP_NS) * GAP_WEIGHT_PER_NS);
    }
}

/* The number of gaps that would have got the function's time at its weight. */
static double get_effective_gaps(const struct chunk *chunk, const struct chunk_profile *profile,
                                 uint32_t index)
{
    return (double)profile->shares[index].program_ns * GAP_WEIGHT_PER_NS /
           g_array_index(chunk->gap_weights, uint32_t, index);
}

/* The totals of one profile. */
struct share_totals {
    double sample_count, program_ns, effective_gaps;
    double samples_per_ns, gaps_per_effective_gap, record_ns;
};

static struct share_totals sum_shares(const struct cost_model *model, const struct chunk *chunk,
                                      const struct chunk_profile *profile)
{
    struct share_totals totals = {.record_ns = get_record_ns(model)};
    for (uint32_t i = 0; i < chunk->gap_weights->len; i++) {
        totals.sample_count += profile->shares[i].sample_count;
        totals.program_ns += (double)profile->shares[i].program_ns;
        totals.effective_gaps += get_effective_gaps(chunk, profile, i);
    }
    if (totals.program_ns > 0) {
        totals.gaps_per_effective_gap = (double)profile->gap_count / totals.effective_gaps;
        totals.samples_per_ns = totals.sample_count /
                                (totals.program_ns + (double)profile->gap_count * totals.record_ns);
    }
    return totals;
}

static double get_exposure(const struct chunk *chunk, const struct chunk_profile *profile,
                           const struct share_totals *totals, uint32_t index)
{
    return get_effective_gaps(chunk, profile, index) * totals->gaps_per_effective_gap *
           totals->samples_per_ns;
}

/* The samples that a function's time predicts. They also fall in the tracer's code. */
static double get_expected_samples(const struct chunk *chunk, const struct chunk_profile *profile,
                                   const struct share_totals *totals, uint32_t index)
{
    return (double)profile->shares[index].program_ns * totals->samples_per_ns +
           get_exposure(chunk, profile, totals, index) * totals->record_ns;
}

/* Returns whether the chunk's samples contradict its weights, and there is budget to fit it again.
 */
static bool learn_rates(struct cost_model *model, const struct chunk *chunk,
                        const struct chunk_profile *profile)
{
    struct share_totals totals = sum_shares(model, chunk, profile);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&model->mutex);
    bool is_contradicted = false;
    for (uint32_t i = 0; totals.samples_per_ns > 0 && i < chunk->gap_weights->len; i++) {
        struct function_cost *cost = get_function_cost(model, chunk, i);
        double samples = profile->shares[i].sample_count;
        double expected = get_expected_samples(chunk, profile, &totals, i);
        /* The square root of a Poisson count has a standard deviation of 0.5. */
        is_contradicted |= fabs(sqrt(samples) - sqrt(expected)) > 1.5;
        double decay = MIN(1, MEMORY_SAMPLES / MAX(cost->samples + MAX(samples, expected), 1));
        cost->samples = cost->samples * decay + samples;
        cost->exposure = cost->exposure * decay + get_exposure(chunk, profile, &totals, i);
    }
    double decay = MIN(1, MODEL_MEMORY_SAMPLES / MAX(model->sample_count, 1));
    model->wall_ns = model->wall_ns * decay + (double)profile->weighted_wall_ns;
    model->gap_count = model->gap_count * decay + (double)profile->gap_count;
    model->sample_count = model->sample_count * decay + totals.sample_count;

    model->refit_budget =
        MIN(model->refit_budget + (int64_t)profile->gap_count / REFIT_PERIOD, INITIAL_REFIT_GAPS);
    if (!is_contradicted || model->refit_budget <= 0)
        return false;
    model->refit_budget -= (int64_t)profile->gap_count;
    return true;
}

/* Updates the deficits by the chunk's final profile, and sets the chunk's sample period. */
static void learn_deficits(struct cost_model *model, struct chunk *chunk,
                           const struct chunk_profile *profile)
{
    struct share_totals totals = sum_shares(model, chunk, profile);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&model->mutex);
    for (uint32_t i = 0; totals.samples_per_ns > 0 && i < chunk->gap_weights->len; i++) {
        struct function_cost *cost = get_function_cost(model, chunk, i);
        cost->deficit +=
            profile->shares[i].sample_count - get_expected_samples(chunk, profile, &totals, i);
        cost->deficit = CLAMP(cost->deficit, -MAX_DEFICIT, MAX_DEFICIT);
    }
    double period_ns = MAX(model->wall_ns / MAX(model->sample_count, MIN_SAMPLES),
                           (double)profile->longest_unsampled_ns);
    chunk->sample_period_us = (uint32_t)CLAMP(ceil(period_ns / 1000), 1, UINT32_MAX);
}

static struct chunk_profile *profile_with_current_weights(struct cost_model *model,
                                                          struct chunk *chunk)
{
    set_weights(model, chunk);
    struct chunk_profile *profile = chunk_profile_new(chunk);
    if (!profile)
        g_error("the chunk that starts at %" PRIu64 " ns was built with more pops than pushes",
                chunk->start_ns);
    return profile;
}

GArray *cost_model_fit_chunk(struct cost_model *model, struct chunk *chunk)
{
    chunk->costs = model->costs;
    chunk->point_period_ns = POINT_PERIOD_NS;
    g_autoptr(ChunkProfile) profile = profile_with_current_weights(model, chunk);
    if (learn_rates(model, chunk, profile)) {
        chunk_profile_free(profile);
        profile = profile_with_current_weights(model, chunk);
    }
    learn_deficits(model, chunk, profile);
    chunk->summary = chunk_profile_take_summary(profile, chunk);
    g_array_unref(chunk->samples);
    chunk->samples = g_array_ref(profile->used_samples);
    return g_array_ref(profile->end_stack);
}
