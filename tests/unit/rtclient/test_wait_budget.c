/* The bounds that docs/staging.md promises, for a thread that waits whenever it may. */
#include "rtclient/transport/wait_budget.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MS UINT64_C(1000000)
#define START_NS (1000 * MS)

/* Simulates 10 s in which each wait ends `latency_ns` late. */
static void check_bounds(uint64_t latency_ns)
{
    struct wait_budget budget = {};
    uint64_t duration_ns = 10'000 * MS, total_ns = 0, consecutive_ns = 0;
    for (uint64_t now_ns = START_NS; now_ns < START_NS + duration_ns;) {
        uint64_t wait_ns = wait_budget_get_available_ns(&budget, now_ns);
        if (!wait_ns) {
            consecutive_ns = 0;
            now_ns += MS / 100;
            continue;
        }
        wait_ns += latency_ns;
        wait_budget_charge(&budget, now_ns, now_ns + wait_ns);
        now_ns += wait_ns;
        total_ns += wait_ns;
        consecutive_ns += wait_ns;
        assert_true(consecutive_ns <= 10 * MS);
    }
    assert_true(total_ns > duration_ns / 50 && total_ns <= duration_ns / 20);
}

static void test_bounds_each_wait_and_their_share(void **)
{
    check_bounds(0);
    check_bounds(MS / 20);
    check_bounds(4 * MS);
}

static void test_recovers_within_a_second_of_a_long_suspension(void **)
{
    struct wait_budget budget = {};
    uint64_t resumed_ns = START_NS + 3'600'000 * MS;
    wait_budget_charge(&budget, START_NS, resumed_ns);
    assert_int_equal(wait_budget_get_available_ns(&budget, resumed_ns + 1000 * MS),
                     WAIT_BUDGET_CAPACITY_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bounds_each_wait_and_their_share),
        cmocka_unit_test(test_recovers_within_a_second_of_a_long_suspension),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
