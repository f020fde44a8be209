/* The merged summaries of a live heap are compared with a direct model of random events. */
#include "collectord/heap/live_heap.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { STACK_COUNT = 3000, ADDRESS_COUNT = 20000, EVENT_COUNT = 200000, STEP_NS = 20000 };

struct fixture {
    struct live_heap *heap;
    GPtrArray *parts; /* GBytes */
    struct allocating_thread threads[2];
};

static void add_part(void *parts, uint64_t start_ns, uint64_t end_ns, GBytes *data)
{
    assert_true(start_ns <= end_ns);
    g_ptr_array_add(parts, data);
}

static struct fixture create_fixture(void)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return (struct fixture){live_heap_new((struct summary_sink){add_part, parts}),
                            parts,
                            {{.serial = 1}, {.serial = 2}}};
}

/* The leaf of stack `number` has that number as its site. */
static void allocate_block(struct fixture *fixture, int thread, uint64_t time_ns, uint64_t address,
                           uint64_t size, uint32_t number)
{
    struct heap_nodes *nodes = live_heap_get_nodes(fixture->heap);
    struct heap_node *outer = heap_nodes_intern(nodes, &nodes->root, HEAP_NODE_CALL, number / 3, 0);
    struct heap_node *inner = heap_nodes_intern(nodes, outer, HEAP_NODE_CALL, 1, 0);
    struct heap_node *leaf = heap_nodes_intern(nodes, inner, HEAP_NODE_PROGRAM, 1, number);
    struct timed_heap_event event = {time_ns, address, .size = size,
                                     .account =
                                         live_heap_acquire_account(fixture->heap, leaf, false),
                                     .kind = HEAP_EVENT_ALLOCATE};
    live_heap_apply(fixture->heap, &fixture->threads[thread], &event, 1, UINT64_MAX);
}

static void free_block(struct fixture *fixture, int thread, uint64_t earliest_ns, uint64_t time_ns,
                       uint64_t address)
{
    struct timed_heap_event event = {time_ns, address, .earliest_ns = earliest_ns,
                                     .kind = HEAP_EVENT_FREE};
    live_heap_apply(fixture->heap, &fixture->threads[thread], &event, 1, UINT64_MAX);
}

/* Frees the fixture. Merges its summaries in two rounds, and decodes the result into `nodes`. */
static struct heap_summary finish_fixture(struct fixture *fixture, struct heap_nodes *nodes)
{
    live_heap_flush(fixture->heap);
    live_heap_free(fixture->heap);
    g_autoptr(GPtrArray) parts = fixture->parts;
    size_t half = parts->len / 2;
    g_autoptr(GBytes) first = heap_summary_merge((GBytes **)parts->pdata, half);
    g_autoptr(GBytes) second =
        heap_summary_merge((GBytes **)parts->pdata + half, parts->len - half);
    g_autoptr(GBytes) merged = heap_summary_merge((GBytes *[]){first, second}, 2);
    struct heap_summary summary;
    assert_true(heap_summary_decode(&summary, merged, nodes));
    return summary;
}

struct model {
    struct {
        uint64_t size, allocated_ns; /* the size is 0 if the address is free */
        uint32_t stack;
    } blocks[ADDRESS_COUNT];
    uint64_t allocated[STACK_COUNT], in_use[STACK_COUNT], at_peak[STACK_COUNT];
    uint64_t bytes, peak_bytes, peak_ns, gap_ns;
};

static void apply_random_event(struct fixture *fixture, struct model *model, GRand *random,
                               uint64_t time_ns, bool allows_allocation)
{
    uint32_t index = g_rand_int_range(random, 0, ADDRESS_COUNT);
    typeof(&model->blocks[0]) block = &model->blocks[index];
    uint64_t address = 16 * ((uint64_t)index + 1);
    if (block->size) {
        free_block(fixture, g_rand_boolean(random), time_ns, time_ns, address);
        model->in_use[block->stack] -= block->size;
        model->bytes -= block->size;
        block->size = 0;
        return;
    }
    if (!allows_allocation)
        return;
    *block = (typeof(*block)){g_rand_int_range(random, 1, 1000), time_ns,
                              g_rand_int_range(random, 0, STACK_COUNT)};
    allocate_block(fixture, g_rand_boolean(random), time_ns, address, block->size, block->stack);
    model->allocated[block->stack] += block->size;
    model->in_use[block->stack] += block->size;
    if ((model->bytes += block->size) > model->peak_bytes) {
        model->peak_bytes = model->bytes;
        model->peak_ns = time_ns;
        memcpy(model->at_peak, model->in_use, sizeof model->at_peak);
    }
}

/* The heap grows, shrinks to almost nothing and grows again, so the block table is resized both
 * ways and accounts are reused. There are more gaps than block generations. */
static void test_summaries_match_model(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree struct model *model = g_new0(struct model, 1);
    struct fixture fixture = create_fixture();
    for (uint64_t i = 1; i <= EVENT_COUNT; i++) {
        apply_random_event(&fixture, model, random, i * STEP_NS,
                           i < EVENT_COUNT / 4 || i > EVENT_COUNT * 3 / 4);
        if (i % 250 == 1)
            live_heap_add_gap(fixture.heap, model->gap_ns = i * STEP_NS + 1);
        if (i % 9000 == 0)
            live_heap_flush(fixture.heap);
    }
    uint64_t uncertain[STACK_COUNT] = {};
    for (size_t i = 0; i < ADDRESS_COUNT; i++)
        if (model->blocks[i].allocated_ns < model->gap_ns)
            uncertain[model->blocks[i].stack] += model->blocks[i].size;

    g_autoptr(HeapNodes) nodes = heap_nodes_new();
    struct heap_summary summary = finish_fixture(&fixture, nodes);
    g_autoptr(GArray) entries = summary.entries;
    assert_int_equal(summary.peak_bytes, model->peak_bytes);
    assert_int_equal(summary.peak_ns, model->peak_ns);
    assert_int_equal(entries->len, STACK_COUNT);
    for (size_t i = 0; i < entries->len; i++) {
        const struct heap_entry *entry = &g_array_index(entries, struct heap_entry, i);
        uint32_t stack = entry->leaf->site;
        assert_int_equal(entry->leaf->caller->caller->key, stack / 3);
        assert_int_equal(entry->amounts[COUNTER_ALLOCATED].bytes, model->allocated[stack]);
        assert_int_equal(entry->amounts[COUNTER_CHANGE].bytes, model->in_use[stack]);
        assert_int_equal(entry->amounts[COUNTER_CHANGE_AT_PEAK].bytes, model->at_peak[stack]);
        assert_int_equal(entry->amounts[COUNTER_UNCERTAIN].bytes, uncertain[stack]);
    }
}

static uint64_t sum_bytes(const GArray *entries, enum heap_counter counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < entries->len; i++)
        sum += g_array_index(entries, struct heap_entry, i).amounts[counter].bytes;
    return sum;
}

static void test_reordered_events_are_matched(void **)
{
    struct fixture fixture = create_fixture();
    /* Thread 0's realloc is recorded after thread 1 has reused its old block. */
    allocate_block(&fixture, 0, 1'000'000, 0x100, 1, 0);
    allocate_block(&fixture, 1, 3'000'000, 0x100, 20, 0);
    free_block(&fixture, 0, 2'000'000, 4'000'000, 0x100);
    /* Clock skew puts a free before its allocation. */
    free_block(&fixture, 1, 5'000'000, 5'000'000, 0x200);
    allocate_block(&fixture, 0, 5'000'100, 0x200, 300, 0);
    /* A free of an unknown block does not apply to a much later one. */
    free_block(&fixture, 1, 6'000'000, 6'000'000, 0x300);
    allocate_block(&fixture, 0, 7'000'000, 0x300, 4000, 0);
    g_autoptr(HeapNodes) nodes = heap_nodes_new();
    g_autoptr(GArray) entries = finish_fixture(&fixture, nodes).entries;
    assert_int_equal(sum_bytes(entries, COUNTER_CHANGE), 4020);
}

static void test_unused_stacks_are_freed_and_truncated(void **)
{
    struct fixture fixture = create_fixture();
    allocate_block(&fixture, 0, 1, 0x100, 7, 30);
    for (uint32_t i = 1; i <= MAX_HEAP_NODES * 3 / 4; i++) {
        allocate_block(&fixture, 0, i, 0x200, 1, 100 + i);
        free_block(&fixture, 0, i, i, 0x200);
        if (i % 4096 == 0)
            live_heap_flush(fixture.heap);
    }
    assert_int_equal(g_hash_table_size(live_heap_get_nodes(fixture.heap)->all), 3);
    g_autoptr(HeapNodes) nodes = heap_nodes_new();
    struct heap_summary summary = finish_fixture(&fixture, nodes);
    g_autoptr(GArray) entries = summary.entries;
    assert_true(summary.has_truncated_stacks);
    assert_true(g_hash_table_size(nodes->all) < MAX_HEAP_NODES);
    assert_int_equal(sum_bytes(entries, COUNTER_ALLOCATED), 7 + MAX_HEAP_NODES * 3 / 4);
    const struct heap_entry *live = &g_array_index(entries, struct heap_entry, 0);
    assert_int_equal(live->amounts[COUNTER_CHANGE].bytes, 7);
    assert_int_equal(live->leaf->caller->caller->key, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_summaries_match_model),
        cmocka_unit_test(test_reordered_events_are_matched),
        cmocka_unit_test(test_unused_stacks_are_freed_and_truncated)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
