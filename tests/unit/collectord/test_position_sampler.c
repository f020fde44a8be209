/* Samples a shared file that the test itself writes. */
#include "collectord/base/clock.h"
#include "collectord/session/position_sampler.h"
#include "common/units.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { SLOT_CAPACITY = 300, INTERVAL_NS = 200'000, SEQUENCE = 7 };
#define TIMEOUT_NS (20 * NS_PER_SECOND)

struct fixture {
    struct position_sampler *sampler;
    struct sampled_process *process;
    struct mapping_header *header;
    size_t size;
    GPtrArray *mappings;
};

static int create_fixture(void **state)
{
    struct fixture *fixture = *state = g_new(struct fixture, 1);
    fixture->sampler = position_sampler_new(INTERVAL_NS, NS_PER_SECOND);
    fixture->process = sampled_process_new(fixture->sampler);
    fixture->size = get_slot_offset(SLOT_CAPACITY);
    fixture->mappings = mappings_new();
    int file = memfd_create("test", MFD_ALLOW_SEALING);
    if (ftruncate(file, (off_t)fixture->size) || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) ||
        !mappings_add(fixture->mappings, file, NULL))
        return -1;
    fixture->header = mmap(NULL, fixture->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (fixture->header == MAP_FAILED)
        return -1;
    sampled_process_set_mapping(fixture->process, mappings_get_current(fixture->mappings));
    return 0;
}

static int free_fixture(void **state)
{
    struct fixture *fixture = *state;
    sampled_process_free(fixture->process);
    g_ptr_array_unref(fixture->mappings);
    munmap(fixture->header, fixture->size);
    position_sampler_free(fixture->sampler);
    g_free(fixture);
    return 0;
}

/* Thread `serial` has the slot with index `serial` - 1. */
static void set_position(struct fixture *fixture, uint32_t serial, uint32_t offset)
{
    struct slot *slot = (struct slot *)((char *)fixture->header + get_slot_offset(serial - 1));
    get_slot_buffer(slot, 0)->cursor = offset;
    get_slot_buffer(slot, 0)->sequence = SEQUENCE;
    slot->buffers_used = 1;
    slot->serial = serial;
    fixture->header->slot_count = MAX(fixture->header->slot_count, serial);
}

/* Takes the thread's samples until the latest has `offset`, and returns that one. */
static struct buffer_sample wait_for_sample(struct fixture *fixture, uint32_t serial,
                                            uint32_t offset)
{
    for (uint64_t deadline_ns = get_monotonic_ns() + TIMEOUT_NS;; g_usleep(200)) {
        assert_true(get_monotonic_ns() < deadline_ns);
        g_autoptr(GArray) samples = sampled_process_take_samples(fixture->process, serial);
        if (!samples)
            continue;
        struct buffer_sample latest =
            g_array_index(samples, struct buffer_sample, samples->len - 1);
        if (latest.offset == offset)
            return latest;
    }
}

static void samples_have_the_position_at_their_time(void **state)
{
    for (uint32_t offset = 4; offset < 40; offset += 4) {
        uint64_t before_ns = get_monotonic_ns();
        set_position(*state, 1, offset);
        struct buffer_sample sample = wait_for_sample(*state, 1, offset);
        assert_int_equal(sample.sequence, SEQUENCE);
        assert_in_range(sample.time_ns, before_ns, get_monotonic_ns());
    }
}

static void every_thread_is_sampled_despite_an_invalid_slot_count(void **state)
{
    struct fixture *fixture = *state;
    for (uint32_t serial = 1; serial <= SLOT_CAPACITY; serial++)
        set_position(fixture, serial, 4 * serial);
    fixture->header->slot_count = UINT32_MAX;
    for (uint32_t serial = 1; serial <= SLOT_CAPACITY; serial++)
        assert_int_equal(wait_for_sample(fixture, serial, 4 * serial).sequence, SEQUENCE);
}

static void stationary_thread_keeps_only_its_latest_samples(void **state)
{
    struct fixture *fixture = *state;
    set_position(fixture, 1, 4);
    uint64_t first_ns = wait_for_sample(fixture, 1, 4).time_ns;
    while (wait_for_sample(fixture, 1, 4).time_ns < first_ns + 10 * NS_PER_MS)
        continue;
    /* The samples of a second thread show that the sampler has run. */
    for (uint32_t offset = 4; offset < 200; offset += 4) {
        set_position(fixture, 2, offset);
        wait_for_sample(fixture, 2, offset);
    }
    g_autoptr(GArray) samples = sampled_process_take_samples(fixture->process, 1);
    assert_non_null(samples);
    assert_int_equal(samples->len, 2);
}

static void replaced_mapping_is_not_read(void **state)
{
    struct fixture *fixture = *state;
    set_position(fixture, 1, 4);
    wait_for_sample(fixture, 1, 4);
    sampled_process_set_mapping(fixture->process, NULL);
    g_ptr_array_set_size(fixture->mappings, 0);
    g_autoptr(GHashTable) no_threads = g_hash_table_new(NULL, NULL);
    sampled_process_retain_threads(fixture->process, no_threads);
    g_usleep(5000);
    assert_null(sampled_process_take_samples(fixture->process, 1));
}

#define SAMPLER_TEST(name) cmocka_unit_test_setup_teardown(name, create_fixture, free_fixture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLER_TEST(samples_have_the_position_at_their_time),
        SAMPLER_TEST(every_thread_is_sampled_despite_an_invalid_slot_count),
        SAMPLER_TEST(stationary_thread_keeps_only_its_latest_samples),
        SAMPLER_TEST(replaced_mapping_is_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
