/* A burst is about one buffer of records. Events of the first burst have weight 1, and later ones
 * `sample_weight`. For unbiased totals, every event after the first burst must have the same
 * probability of being recorded, however early its thread exits. */
#include "rtclient/core/sampling.h"

#include "rtclient/base/settings.h"
#include "rtclient/transport/mapping.h"

bool sampling_is_burst_complete(const struct sampling_state *sampling)
{
    return get_settings()->sample_weight > 1 && sampling->bytes >= BUFFER_SIZE / 2;
}

void sampling_extend_burst(struct sampling_state *sampling, size_t size)
{
    sampling->bytes -= (int64_t)size;
}

/* Returns a pseudorandom number in [0, end). */
static uint64_t generate_random(uint64_t *state, uint64_t end)
{
    *state = (*state ^ *state >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return (*state >> 32) * end >> 32;
}

/* A skip's length is uniform from 0.5 to 1.5 times the mean, so that it cannot synchronize with a
 * loop. The first skip is distributed as the remainder of a skip at a random time. */
void sampling_begin_skip(struct sampling_state *sampling)
{
    uint64_t mean = sampling->steps * (get_settings()->sample_weight - 1);
    uint64_t state = read_ticks(), first = generate_random(&state, mean),
             second = generate_random(&state, mean);
    if (sampling->has_skipped)
        sampling->remaining_skip_steps = (int64_t)(mean / 2 + first);
    else if (generate_random(&state, 2))
        sampling->remaining_skip_steps = (int64_t)(mean / 2 + (first < second ? first : second));
    else
        sampling->remaining_skip_steps = (int64_t)(first / 2);
    sampling->has_skipped = true;
    sampling->bytes = 0;
    sampling->steps = 0;
}

void sampling_suspend(struct thread_context *context, int64_t countdown)
{
    struct sampling_state *sampling = &context->sampling;
    if (countdown < 0 && context->mode == THREAD_RECORDING)
        sampling->steps -= countdown;
    if (sampling->is_skipping)
        sampling->remaining_skip_steps = countdown > 0 ? countdown : 0;
    sampling->is_skipping = false;
}

void sampling_resume(struct thread_context *context)
{
    if (!context->sampling.remaining_skip_steps || context->initial_countdown ||
        mapping_is_paused())
        return;
    __instr_thread.countdown = context->sampling.remaining_skip_steps;
    context->sampling.remaining_skip_steps = 0;
    context->sampling.is_skipping = true;
}
