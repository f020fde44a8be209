/* Checks the entries that a mode table writes to the shared header. */
#include "collectord/session/mode_table.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Function key N has the entry site 2 * (N - 1) and the exit site after it. */
enum { FUNCTION_COUNT = 40'000, SITE_COUNT = 2 * FUNCTION_COUNT, MODULE_HASH = 99 };

struct fixture {
    struct site sites[SITE_COUNT];
    struct site_table site_table;
    struct module_map modules;
    struct site_mode_table shared;
    struct decode_context *context;
    struct process_decoder *decoder;
    struct mode_table *table;
};

/* As a collector does when the process connects. */
static void attach_new_table(struct fixture *fixture)
{
    g_clear_pointer(&fixture->table, mode_table_free);
    fixture->table = mode_table_new(&fixture->modules, NULL);
    mode_table_attach(fixture->table, &fixture->shared, fixture->decoder);
}

static void load_module(struct fixture *fixture, uint32_t first_site)
{
    struct loaded_module module = {first_site, &fixture->site_table};
    assert_true(module_map_add(&fixture->modules, module, NULL));
    mode_table_add_module(fixture->table, &module);
}

static int create_fixture(void **state)
{
    struct fixture *fixture = *state = g_new0(struct fixture, 1);
    for (uint32_t i = 0; i < SITE_COUNT; i++)
        fixture->sites[i] =
            (struct site){.function = i / 2 + 1,
                          .role = i % 2 ? INSTR__ROLE__ROLE_EXIT : INSTR__ROLE__ROLE_ENTER};
    fixture->site_table =
        (struct site_table){.hash = MODULE_HASH, .site_count = SITE_COUNT, .sites = fixture->sites};
    fixture->modules = module_map_new();
    fixture->context = decode_context_new();
    fixture->decoder = process_decoder_new(
        fixture->context, (struct process_decoder_settings){.modules = &fixture->modules});
    attach_new_table(fixture);
    load_module(fixture, TAG_FIRST_SITE);
    return 0;
}

static int free_fixture(void **state)
{
    struct fixture *fixture = *state;
    mode_table_free(fixture->table);
    process_decoder_free(fixture->decoder);
    decode_context_free(fixture->context);
    module_map_clear(&fixture->modules);
    g_free(fixture);
    return 0;
}

/* The mode that the runtime would give the site. */
static enum site_mode find_site_mode(const struct fixture *fixture, uint32_t site_number)
{
    for (uint32_t tag = 0; tag < fixture->shared.count; tag++)
        if (get_entry_site(fixture->shared.entries[tag]) == site_number)
            return get_entry_mode(fixture->shared.entries[tag]);
    return SITE_MODE_TIMED;
}

static void assert_site_modes(const struct fixture *fixture, uint32_t first_site, uint64_t function,
                              enum site_mode entry_mode, enum site_mode exit_mode)
{
    assert_int_equal(find_site_mode(fixture, first_site + 2 * (function - 1)), entry_mode);
    assert_int_equal(find_site_mode(fixture, first_site + 2 * function - 1), exit_mode);
}

static void set_and_publish(struct fixture *fixture, uint64_t function, enum function_mode mode)
{
    uint32_t generation = fixture->shared.generation;
    assert_true(mode_table_set(fixture->table, function, mode));
    mode_table_publish(fixture->table);
    assert_int_not_equal(fixture->shared.generation, generation);
}

static void site_keeps_its_short_tag_in_every_mode(void **state)
{
    struct fixture *fixture = *state;
    set_and_publish(fixture, 5, MODE_UNTIMED);
    assert_site_modes(fixture, TAG_FIRST_SITE, 5, SITE_MODE_PROBED, SITE_MODE_PROBED);
    assert_false(mode_table_has_counted_sites(fixture->table, MODULE_HASH));
    set_and_publish(fixture, 5, MODE_COUNTED);
    assert_site_modes(fixture, TAG_FIRST_SITE, 5, SITE_MODE_COUNTED, SITE_MODE_OMITTED);
    set_and_publish(fixture, 5, MODE_TIMED);
    assert_site_modes(fixture, TAG_FIRST_SITE, 5, SITE_MODE_TIMED, SITE_MODE_TIMED);
    assert_true(mode_table_has_counted_sites(fixture->table, MODULE_HASH));
    assert_int_equal(fixture->shared.count, 2);
}

static void functions_stay_timed_when_short_tags_run_out(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t function = 1; function <= FUNCTION_COUNT; function++)
        assert_int_equal(mode_table_set(fixture->table, function, MODE_UNTIMED),
                         function <= SHORT_TAG_COUNT / 2);
    load_module(fixture, TAG_FIRST_SITE + SITE_COUNT);
    mode_table_publish(fixture->table);
    assert_int_equal(fixture->shared.count, SHORT_TAG_COUNT);
    assert_int_equal(mode_table_get_untimed_count(fixture->table), SHORT_TAG_COUNT / 2);
    assert_site_modes(fixture, TAG_FIRST_SITE, FUNCTION_COUNT, SITE_MODE_TIMED, SITE_MODE_TIMED);
}

static void function_that_records_values_stays_timed(void **state)
{
    struct fixture *fixture = *state;
    fixture->sites[0].word_count = 1;
    assert_false(mode_table_set(fixture->table, 1, MODE_UNTIMED));
    assert_int_equal(mode_table_get_tag_count(fixture->table), 0);
}

static void later_module_gets_the_modes_of_its_functions(void **state)
{
    enum { FIRST_SITE = TAG_FIRST_SITE + SITE_COUNT };
    struct fixture *fixture = *state;
    set_and_publish(fixture, 5, MODE_COUNTED);
    load_module(fixture, FIRST_SITE);
    assert_site_modes(fixture, FIRST_SITE, 5, SITE_MODE_COUNTED, SITE_MODE_OMITTED);
    assert_int_equal(fixture->shared.count, 4);
}

static void next_collector_continues_from_the_shared_table(void **state)
{
    struct fixture *fixture = *state;
    set_and_publish(fixture, 5, MODE_COUNTED);
    set_and_publish(fixture, 6, MODE_UNTIMED);
    set_and_publish(fixture, 7, MODE_UNTIMED);
    set_and_publish(fixture, 7, MODE_TIMED);
    fixture->shared.entries[fixture->shared.count++] = UINT32_MAX; /* of no module */
    attach_new_table(fixture);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct mode_change));
    mode_table_adopt(fixture->table, changes);
    assert_int_equal(changes->len, 2);
    for (size_t i = 0; i < changes->len; i++) {
        struct mode_change change = g_array_index(changes, struct mode_change, i);
        assert_int_equal(change.mode, change.function == 5 ? MODE_COUNTED : MODE_UNTIMED);
    }
    set_and_publish(fixture, 5, MODE_TIMED);
    set_and_publish(fixture, 7, MODE_UNTIMED);
    assert_site_modes(fixture, TAG_FIRST_SITE, 5, SITE_MODE_TIMED, SITE_MODE_TIMED);
    assert_site_modes(fixture, TAG_FIRST_SITE, 7, SITE_MODE_PROBED, SITE_MODE_PROBED);
    assert_int_equal(fixture->shared.count, 7);
}

#define TABLE_TEST(name) cmocka_unit_test_setup_teardown(name, create_fixture, free_fixture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(site_keeps_its_short_tag_in_every_mode),
        TABLE_TEST(functions_stay_timed_when_short_tags_run_out),
        TABLE_TEST(function_that_records_values_stays_timed),
        TABLE_TEST(later_module_gets_the_modes_of_its_functions),
        TABLE_TEST(next_collector_continues_from_the_shared_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
