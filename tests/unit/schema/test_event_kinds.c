/* Resolving the strings of a site table to the enums of proto/events.h. */
#include "schema/reader/site.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const uint8_t packed_table[] = {
#embed "event_kinds.sites"
};

static struct module *parse_table(void)
{
    struct module *module = module_parse(packed_table, sizeof packed_table, NULL);
    assert_non_null(module);
    return module;
}

static void test_opportunities_resolve_to_kinds(void **)
{
    static const enum event_kind expected[] = {EVENT_STORE, EVENT_CALL,   EVENT_CUSTOM,
                                               EVENT_MARK,  EVENT_CUSTOM, EVENT_NONE};
    g_autoptr(Module) module = parse_table();
    assert_int_equal(module->table->n_sites, G_N_ELEMENTS(expected));
    for (uint32_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_int_equal(module_get_site(module, i).kind, expected[i]);
    assert_int_equal(module_get_site(module, G_N_ELEMENTS(expected)).kind, EVENT_CUSTOM);
}

static void test_fields_resolve_by_whole_name(void **)
{
    static const uint64_t words[] = {10, 11, 12};
    g_autoptr(Module) module = parse_table();
    struct site store = module_get_site(module, 0);
    assert_int_equal(value_get_integer(site_get_field(&store, words, FIELD_POINTER)), 11);
    assert_int_equal(value_get_integer(site_get_field(&store, words, FIELD_VALUE_SIZE)), 4);
    assert_int_equal(value_get_integer(site_get_field(&store, words, FIELD_VALUE)), 12);
    assert_null(site_get_field(&store, words, FIELD_PREVIOUS).field);
    assert_null(site_get_field(&store, words, FIELD_NONE).field);
}

static void test_pack_members_resolve_by_index(void **)
{
    static const uint64_t words[] = {10, 11};
    g_autoptr(Module) module = parse_table();
    struct site call = module_get_site(module, 1);
    assert_int_equal(value_get_integer(site_get_pack_member(&call, words, FIELD_PARAMETERS, 0)),
                     10);
    assert_int_equal(value_get_integer(site_get_pack_member(&call, words, FIELD_PARAMETERS, 2)),
                     11);
    assert_null(site_get_pack_member(&call, words, FIELD_PARAMETERS, 1).field);
    assert_null(site_get_pack_member(&call, words, FIELD_PARAMETERS, -1).field);
}

static void test_custom_kind_has_only_generic_fields(void **)
{
    static const uint64_t words[] = {10, 11};
    g_autoptr(Module) module = parse_table();
    struct site custom = module_get_site(module, 2);
    assert_int_equal(value_get_integer(site_get_field(&custom, words, FIELD_POINTER)), 11);
    assert_null(site_get_field(&custom, words, FIELD_SUCCESS).field);
    assert_int_equal(value_get_integer(site_get_value(&custom, words, 0)), 10);
}

static void test_layouts_parse_without_sites(void **)
{
    GByteArray *frame = g_byte_array_new();
    pack_bytes(frame, packed_table, sizeof packed_table, PACK_MATCHES);
    g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(frame);
    g_autoptr(Module) module = module_unpack(blob, MODULE_LAYOUTS, NULL);
    assert_int_equal(module->table->n_functions + module->table->n_sites, 0);
    assert_int_equal(module->event_kinds, EVENT_BIT(EVENT_STORE) | EVENT_BIT(EVENT_CALL) |
                                              EVENT_BIT(EVENT_CUSTOM) | EVENT_BIT(EVENT_MARK) |
                                              EVENT_BIT(EVENT_NONE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_opportunities_resolve_to_kinds),
        cmocka_unit_test(test_fields_resolve_by_whole_name),
        cmocka_unit_test(test_pack_members_resolve_by_index),
        cmocka_unit_test(test_custom_kind_has_only_generic_fields),
        cmocka_unit_test(test_layouts_parse_without_sites),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
