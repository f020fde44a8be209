/* However long the disk stays full, the backlog stays short, and a live process's books are right.
 */
#include "collectord/pipeline/backlog.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { SERVICE = 1, CHUNK_EVENTS = 7, ROUNDS = 40, PER_ROUND = 2000, LONGEST = 1 << 15 };

static struct uuid name(uint64_t number)
{
    struct uuid uuid = {};
    memcpy(uuid.bytes, &number, sizeof number);
    return uuid;
}

static void add(GQueue *jobs, struct job job)
{
    g_queue_push_tail(jobs, job_new(job));
}

static void add_process(GQueue *jobs, uint64_t number, uint64_t run, uint64_t ended_ns)
{
    add(jobs,
        (struct job){.kind = JOB_PROCESS,
                     .process = {.run = name(run), .uuid = name(number), .ended_ns = ended_ns},
                     .is_first = !ended_ns});
}

static void add_module(GQueue *jobs, uint64_t run)
{
    add(jobs, (struct job){.kind = JOB_MODULE,
                           .module = {name(run), 1, g_bytes_new(NULL, 0)},
                           .triggers = g_array_new(FALSE, FALSE, 1)});
}

static void add_short_thread(GQueue *jobs, uint64_t process, uint32_t serial)
{
    struct thread_key key = {name(process), serial};
    add(jobs, (struct job){.kind = JOB_THREAD, .thread.key = key, .is_first = true});
    add(jobs, (struct job){.kind = JOB_CHUNK,
                           .chunk = {key, .events = CHUNK_EVENTS, .summary = summary_new()}});
    add(jobs, (struct job){.kind = JOB_THREAD, .thread = {.key = key, .ended_ns = 1}});
}

static void add_short_process(GQueue *jobs, uint64_t number, uint64_t run)
{
    if (run == number)
        add(jobs, (struct job){.kind = JOB_RUN, .run.uuid = name(run), .is_first = true});
    add_process(jobs, number, run, 0);
    add_module(jobs, run);
    add_short_thread(jobs, number, 1);
    add_process(jobs, number, run, 1);
}

static void a_long_outage_keeps_what_a_live_process_needs(void **)
{
    GQueue jobs = G_QUEUE_INIT;
    struct uuid service = name(SERVICE);
    add(&jobs, (struct job){.kind = JOB_RUN, .run.uuid = service, .is_first = true});
    add_process(&jobs, SERVICE, SERVICE, 0);
    add_module(&jobs, SERVICE);
    for (uint32_t round = 0, next = SERVICE + 1; round < ROUNDS; round++) {
        for (int i = 0; i < PER_ROUND; i++, next++) {
            add_short_thread(&jobs, SERVICE, next);
            add_short_process(&jobs, next, i % 2 ? SERVICE : next);
        }
        backlog_compact(&jobs);
        assert_in_range(jobs.length, 1, LONGEST);
    }

    uint64_t lost = 0, total_lost = 0, rows = 0;
    g_autoptr(GHashTable) known_uuids = g_hash_table_new(uuid_hash, uuid_equals);
    for (const GList *link = jobs.head; link; link = link->next) {
        struct job *job = link->data;
        /* The store ignores a row whose parent has not been written before it. */
        if (job->kind == JOB_RUN)
            g_hash_table_add(known_uuids, &job->run.uuid);
        if (job->kind == JOB_PROCESS && g_hash_table_contains(known_uuids, &job->process.run))
            g_hash_table_add(known_uuids, &job->process.uuid);
        if (job->kind == JOB_GAP && job->gap.reason == GAP_STORE_FAILED &&
            g_hash_table_contains(known_uuids, &job->gap.thread.process))
            total_lost += job->gap.events;
        assert_int_not_equal(job->kind, JOB_CHUNK);
        if (job->kind == JOB_GAP && uuid_equals(&job->gap.thread.process, &service))
            lost += job->gap.events;
        rows += (job->kind == JOB_RUN && uuid_equals(&job->run.uuid, &service)) ||
                (job->kind == JOB_PROCESS && uuid_equals(&job->process.uuid, &service)) ||
                (job->kind == JOB_MODULE && uuid_equals(&job->module.run, &service));
    }
    assert_int_equal(lost, ROUNDS * PER_ROUND * CHUNK_EVENTS);
    assert_int_equal(total_lost, 2 * lost);
    assert_int_equal(rows, 3);
    g_queue_clear_full(&jobs, job_free);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_outage_keeps_what_a_live_process_needs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
