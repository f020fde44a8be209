/* What the store writes for summaries must follow the events, whatever the number of functions. */
#include "collectord/pipeline/transaction.h"

#include <setjmp.h>

#include <cmocka.h>

enum { MAX_TRANSACTION_BYTES = 64 << 20, MODULE_HASH = 1 };

struct fixture {
    struct store *store;
    struct transaction transaction;
    uint64_t chunk_count, call_count;
    GRand *random;
};

static const struct thread_key thread_key = {.serial = 1};

static void commit(struct fixture *fixture)
{
    assert_true(transaction_commit(&fixture->transaction, fixture->store, NULL));
    g_queue_clear_full(&fixture->transaction.jobs, job_free);
    transaction_restart(&fixture->transaction);
}

static int set_up_fixture(void **state)
{
    struct fixture *fixture = *state = g_new0(struct fixture, 1);
    sqlite3 *db;
    sqlite3_open(":memory:", &db);
    fixture->store = store_create_in(db, "memory", NULL);
    fixture->random = g_rand_new_with_seed(1);
    store_execute(fixture->store,
                  "CREATE TEMP TABLE written (bytes); CREATE TEMP TRIGGER count_bytes AFTER INSERT"
                  " ON summaries BEGIN INSERT INTO written VALUES (length(new.data)); END");
    transaction_init(&fixture->transaction, MAX_TRANSACTION_BYTES);
    const struct job jobs[] = {
        {.kind = JOB_RUN, .run = {.command = g_strdup("run"), .host = g_strdup("host")}},
        {.kind = JOB_PROCESS, .process.command = g_strdup("process")},
        {.kind = JOB_THREAD, .thread.key = thread_key},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
        transaction_add_job(&fixture->transaction, job_new(jobs[i]));
    commit(fixture);
    return 0;
}

static int tear_down_fixture(void **state)
{
    g_autofree struct fixture *fixture = *state;
    transaction_clear(&fixture->transaction);
    store_close(fixture->store);
    g_rand_free(fixture->random);
    return 0;
}

static void add_summary(struct fixture *fixture, struct summary *summary, uint64_t event_count)
{
    struct chunk_entry chunk = {thread_key, fixture->chunk_count++, .events = event_count,
                                .summary = summary};
    transaction_add_job(&fixture->transaction,
                        job_new((struct job){.kind = JOB_CHUNK, .chunk = chunk}));
}

/* Adds a chunk with one call of each of the functions 1 to `function_count`. */
static void add_calls(struct fixture *fixture, uint32_t function_count)
{
    struct summary *summary = summary_new();
    for (uint64_t key = 1; key <= function_count; key++) {
        struct slow_call call = {.duration_ns = g_rand_int_range(fixture->random, 20, 2000),
                                 .start_ns = (uint64_t)g_rand_int(fixture->random) << 24};
        struct function_summary entry = {.calls = 1, .slow_count = 1, .slowest = &call};
        histogram_add(&entry.latencies, call.duration_ns);
        function_summary_merge(summary_get_entry(summary, key), &entry);
        histogram_clear(&entry.latencies);
    }
    fixture->call_count += function_count;
    add_summary(fixture, summary, 2 * (uint64_t)function_count);
}

static int64_t count_run_rows(struct fixture *fixture)
{
    return store_run(fixture->store, "SELECT count(*) FROM summaries WHERE process IS NULL", "");
}

/* The run's rows and the thread's must each hold every call. */
static void assert_all_calls_stored(struct fixture *fixture)
{
    for (int64_t is_run = 0; is_run < 2; is_run++) {
        g_autoptr(Summary) sum = summary_new();
        sqlite3_stmt *row = store_query(
            fixture->store, "SELECT data FROM summaries WHERE (process IS NULL) = ?", "i", is_run);
        while (store_next_row(fixture->store, row))
            assert_true(summary_add_encoded(sum, sqlite3_column_blob(row, 0),
                                            sqlite3_column_bytes(row, 0), NULL));
        uint64_t call_count = 0;
        for (uint64_t key = g_hash_table_size(sum->functions); key; key--)
            call_count += summary_get_entry(sum, key)->calls;
        assert_int_equal(call_count, fixture->call_count);
    }
}

static void test_chunks_of_many_functions_share_a_transaction(void **state)
{
    enum { FUNCTION_COUNT = 20'000, CHUNK_COUNT = 8 };
    struct fixture *fixture = *state;
    for (int i = 0; i < CHUNK_COUNT; i++) {
        add_calls(fixture, FUNCTION_COUNT);
        assert_true(transaction_get_free_bytes(&fixture->transaction) > 0);
    }
    commit(fixture);
    assert_int_equal(store_run(fixture->store, "SELECT count(*) FROM written", ""), 2);
    assert_all_calls_stored(fixture);
}

static int64_t get_delay_ms(const struct transaction *transaction)
{
    return (transaction_get_deadline(transaction) - transaction->start_us) / 1000;
}

static void test_only_few_events_per_function_delay_a_commit(void **state)
{
    struct fixture *fixture = *state;
    add_calls(fixture, 100);
    assert_int_equal(get_delay_ms(&fixture->transaction), 200);
    add_calls(fixture, 1000);
    assert_int_equal(get_delay_ms(&fixture->transaction), 400);
    add_calls(fixture, 41'000);
    assert_int_equal(get_delay_ms(&fixture->transaction), 2000);
    add_summary(fixture, summary_new(), 50'000'000);
    assert_int_equal(get_delay_ms(&fixture->transaction), 400);
}

static void test_a_quiet_service_does_not_rewrite_its_large_rows(void **state)
{
    enum { FUNCTION_COUNT = 2000, ACTIVE_FUNCTION_COUNT = 600, COMMIT_COUNT = 20 };
    struct fixture *fixture = *state;
    for (int i = 0; i < SUMMARY_SLOWEST; i++)
        add_calls(fixture, FUNCTION_COUNT);
    commit(fixture);
    int64_t large_bytes = store_run(fixture->store, "SELECT min(bytes) FROM written", "");
    for (int i = 0; i < COMMIT_COUNT; i++) {
        add_calls(fixture, ACTIVE_FUNCTION_COUNT);
        commit(fixture);
        assert_true(count_run_rows(fixture) <= 4);
    }
    assert_true(store_run(fixture->store, "SELECT count(*) FROM written WHERE bytes >= ?", "i",
                          large_bytes) < COMMIT_COUNT / 2);
    assert_all_calls_stored(fixture);
}

static void test_rows_of_only_site_counts_stay_few(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 5; i++) {
        struct summary *summary = summary_new();
        for (uint32_t site = 0; site < 20'000; site++)
            summary_count_site(summary, MODULE_HASH, site, g_rand_int(fixture->random));
        add_summary(fixture, summary, 0);
        commit(fixture);
    }
    assert_int_equal(count_run_rows(fixture), 1);
}

#define TRANSACTION_TEST(test)                                                                     \
    cmocka_unit_test_setup_teardown(test, set_up_fixture, tear_down_fixture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRANSACTION_TEST(test_chunks_of_many_functions_share_a_transaction),
        TRANSACTION_TEST(test_only_few_events_per_function_delay_a_commit),
        TRANSACTION_TEST(test_a_quiet_service_does_not_rewrite_its_large_rows),
        TRANSACTION_TEST(test_rows_of_only_site_counts_stay_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
