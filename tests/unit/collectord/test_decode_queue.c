#include "collectord/pipeline/decode_queue.h"
#include "tests/unit/collectord/decoder_fixture.h"

enum { BATCH_BYTES = 60 << 10 };

struct queues {
    struct workers *workers;
    struct decode_group group;
    struct decode_queue by_thread[THREAD_COUNT];
    _Atomic unsigned progress_count;
};

static void count_progress(void *context)
{
    struct queues *queues = context;
    queues->progress_count++;
}

static void init_queues(struct queues *queues, struct fixture *fixture, unsigned core_count)
{
    *queues = (struct queues){
        .workers = workers_new(core_count, (struct progress_callback){count_progress, queues})};
    queues->group.scheduler = decode_scheduler_new(queues->workers);
    for (int i = 0; i < THREAD_COUNT; i++)
        queues->by_thread[i] =
            (struct decode_queue){.group = &queues->group, .decoder = fixture->threads[i].decoder};
}

static void clear_queues(struct queues *queues)
{
    decode_group_wait_until_empty(&queues->group);
    workers_free(queues->workers);
    decode_scheduler_free(queues->group.scheduler);
}

static void push_text(struct queues *queues, struct fixture *fixture, int thread_index,
                      const char *text)
{
    struct batch batch = encode_batch(fixture, thread_index, text);
    void *copy = g_memdup2(batch.records, batch.size);
    batch.records = copy;
    decode_queue_push(&queues->by_thread[thread_index], batch, copy, NULL);
}

/* A batch that overtook another would be reported as a loss. Each round leaves a call without its
 * exit, which the decoder saves in the table that the threads share. */
static void test_each_threads_batches_are_decoded_in_order(void **state)
{
    static const char *const batches[] = {">a1 >b2", ">c3", "<b2", "<a1"};
    struct fixture *fixture = *state;
    for (unsigned core_count = 1; core_count <= 8; core_count *= 2) {
        struct queues queues;
        init_queues(&queues, fixture, core_count);
        for (int round = 0; round < 200; round++) {
            for (size_t i = 0; i < G_N_ELEMENTS(batches); i++)
                for (int thread = 0; thread < THREAD_COUNT; thread++)
                    push_text(&queues, fixture, thread, batches[i]);
            decode_group_wait_until_empty(&queues.group);
            for (int thread = 0; thread < THREAD_COUNT; thread++)
                assert_string_equal(take_results(fixture, thread),
                                    "call:a call:b call:c unwound:c return:b return:a");
        }
        clear_queues(&queues);
    }
}

static void test_many_cores_decode_without_the_loop_thread(void **state)
{
    struct queues queues;
    init_queues(&queues, *state, 4);
    push_text(&queues, *state, 0, ">a1 <a1");
    for (int waited_ms = 0; !decode_group_is_empty(&queues.group); waited_ms++) {
        assert_true(waited_ms < 60'000);
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    assert_string_equal(take_results(*state, 0), "call:a return:a");
    clear_queues(&queues);
}

static void test_few_cores_defer_to_the_loop_thread(void **state)
{
    struct queues queues;
    init_queues(&queues, *state, 2);
    push_text(&queues, *state, 0, ">a1");
    push_text(&queues, *state, 0, "<a1");
    workers_run_deferred_step(queues.workers);
    assert_string_equal(take_results(*state, 0), "call:a");
    assert_true(workers_have_deferred_tasks(queues.workers));
    decode_queue_wait_until_empty(&queues.by_thread[0]);
    assert_string_equal(take_results(*state, 0), "return:a");
    assert_int_equal(queues.progress_count, 1);
    clear_queues(&queues);
}

/* Occupies the pool's thread until the loop thread has had to wait. */
static bool block_until_progress(void *context, void *)
{
    const struct queues *queues = context;
    while (!queues->progress_count)
        continue; /* using the processor is what counts as progress */
    return false;
}

static void test_a_backlog_goes_to_the_pool_and_is_bounded(void **state)
{
    struct queues queues;
    init_queues(&queues, *state, 1);
    workers_submit(queues.workers, (struct task){block_until_progress, &queues, NULL});
    size_t pushed_bytes = 0;
    for (; !queues.progress_count && pushed_bytes < 64 << 20; pushed_bytes += BATCH_BYTES) {
        void *records = g_malloc(BATCH_BYTES); /* sequence 0 is never decoded */
        decode_queue_push(&queues.by_thread[0],
                          (struct batch){.records = records, .size = BATCH_BYTES}, records, NULL);
    }
    assert_true(pushed_bytes > 7 << 20 && pushed_bytes < 9 << 20);
    assert_false(workers_have_deferred_tasks(queues.workers));
    clear_queues(&queues);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DECODER_TEST(test_each_threads_batches_are_decoded_in_order),
        DECODER_TEST(test_many_cores_decode_without_the_loop_thread),
        DECODER_TEST(test_few_cores_defer_to_the_loop_thread),
        DECODER_TEST(test_a_backlog_goes_to_the_pool_and_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
