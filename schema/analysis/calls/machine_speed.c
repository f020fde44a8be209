#include "schema/analysis/calls/machine_speed.h"

#include "schema/analysis/calls/diff_measures.h"
#include "schema/analysis/calls/growth.h"

#include <math.h>

/* A reference has at least this share of the CPU time of every run. */
#define REFERENCE_SHARE 0.01

static void add_reference(struct machine_speed *speed, struct diff_function *function,
                          const double *times_ns)
{
    double mean = 0;
    for (size_t run = 0; run < speed->run_count; run++)
        mean += log(times_ns[run]) / (double)speed->run_count;
    for (size_t run = 0; run < speed->run_count; run++) {
        double deviation = log(times_ns[run]) - mean;
        g_array_append_val(speed->deviations, deviation);
    }
    g_ptr_array_add(speed->functions, function);
}

struct machine_speed measure_machine_speed(const struct function_diff *diff,
                                           const double *cpu_times, const bool *is_excluded)
{
    struct machine_speed speed = {diff->run_count, g_ptr_array_new(),
                                  g_array_new(FALSE, FALSE, sizeof(double))};
    g_autofree double *sums_ns = g_new0(double, diff->run_count);
    for (size_t i = 0; i < diff->functions->len * diff->run_count; i++)
        sums_ns[i % diff->run_count] += cpu_times[i];
    for (size_t i = 0; i < diff->functions->len; i++) {
        const double *times_ns = get_function_values(diff, cpu_times, diff->functions->pdata[i]);
        bool is_reference = !is_excluded[i];
        for (size_t run = 0; run < diff->run_count; run++)
            is_reference &= times_ns[run] > REFERENCE_SHARE * sums_ns[run];
        if (is_reference)
            add_reference(&speed, diff->functions->pdata[i], times_ns);
    }
    return speed;
}

void machine_speed_clear(struct machine_speed *speed)
{
    g_clear_pointer(&speed->functions, g_ptr_array_unref);
    g_clear_pointer(&speed->deviations, g_array_unref);
}

double *machine_speed_get_slowdowns(const struct machine_speed *speed,
                                    const struct diff_function *function)
{
    g_autofree double *slowdowns = g_new(double, speed->run_count);
    g_autofree double *deviations = g_new(double, speed->functions->len);
    for (size_t run = 0; run < speed->run_count; run++) {
        size_t count = 0;
        for (size_t i = 0; i < speed->functions->len; i++)
            if (speed->functions->pdata[i] != function)
                deviations[count++] =
                    g_array_index(speed->deviations, double, i * speed->run_count + run);
        if (!count)
            return NULL;
        slowdowns[run] = exp(compute_median(deviations, count));
    }
    return g_steal_pointer(&slowdowns);
}
