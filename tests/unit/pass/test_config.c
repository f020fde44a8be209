/* Reading configs. In the samples, ' stands for ". */
#include "pass/config/config.h"
#include "tests/unit/pass/messages.h"

/* The config as written back, or NULL if it is refused. */
static char *round_trip_config(const char *sample)
{
    g_autofree char *text = g_strdelimit(g_strdup(sample), "'", '"');
    struct instr_config *config = instr_config_parse("c", text, strlen(text), reset_reporter());
    char *written = config ? instr_config_to_json(config) : NULL;
    instr_config_free(config);
    return written;
}

static void assert_equivalent_configs(const char *one, const char *other)
{
    g_autofree char *first = round_trip_config(one);
    assert_string_equal(messages->str, "");
    g_autofree char *second = round_trip_config(other);
    assert_same_text(first, second);
}

static void test_equivalent_json_gives_the_same_config(void **)
{
    static const char clean[] =
        "{'instruction_pre': {'load': {'enabled': true, 'pointer': true, 'id': true}}}";
    static const char *const variants[] = {
        "\xef\xbb\xbf{\r\n'instruction_pre':\t{'load': {'enabled': true,\r\n'pointer': true, 'id': "
        "true}}}\r\n",
        "{'instruction_pre': {'load': {'id': true, 'pointer': true, 'enabled': true, 'filter': "
        "''}}}",
        "{'$schema': 'x', 'configuration': {'host_enabled.description': 'x'}, 'instruction_pre':"
        " {'load': {'enabled': true, 'pointer': true, 'id': true, 'id.description': 'x'}}}",
        /* Replacing what is off, or what cannot be replaced, is ignored. */
        "{'instruction_pre': {'load': {'enabled': true, 'pointer': true, 'id': true,"
        " 'id.replace': true}, 'store': {'pointer.replace': true}}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++)
        assert_equivalent_configs(variants[i], clean);
    g_autofree char *on = round_trip_config(clean), *off = round_trip_config("{}");
    assert_non_null(strstr(on, "\"enabled\": true"));
    assert_null(strstr(off, "\"enabled\": true"));
}

static void test_warns_of_unknown_names(void **)
{
    static const char *const rows[][2] = {
        // clang-format off
        {"{'configuration': {'Runtime_Prefx': 'a'}}", "c:1:20: configuration key 'Runtime_Prefx' not found and ignored; did you mean 'runtime_prefix'?\n"},
        {"{'configuration': {'colour': 1}}", "configuration key 'colour' not found and ignored\n"},
        {"{'instruction_pre':\n {'stroe': {}}}", "c:2:3: malformed JSON configuration, expected an object matching an instrumentor choice, got 'stroe'; did you mean 'store'?\n"},
        {"{'instruction_pre': {'load': {'pointr.replace': true}}}", "unrecognized JSON property 'pointr' in configuration for 'load'; did you mean 'pointer'?\n"},
        {"{'functions_pre': {}}", "unknown section 'functions_pre'; did you mean 'function_pre'?\n"},
        {"{'\\u001b[2J': {}}", "unknown section '\\x1b[2J'"},
        // clang-format on
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *written = round_trip_config(rows[i][0]);
        assert_non_null(written);
        assert_reported("warning: ");
        assert_reported(rows[i][1]);
    }
}

static void test_errors_include_a_position(void **)
{
    static const char *const rows[][2] = {
        // clang-format off
        {"", "c:1:1: malformed JSON"},
        {" []", "c:1:2: malformed JSON: expected an object"},
        {"{}\n{}", "c:2:1: malformed JSON"},
        {"{'a': '\xe9'}", "c:1:8: malformed JSON: not UTF-8"},
        {"{'configuration': {},\r\n}", "c:2:1: malformed JSON"},
        {"{'module_pre': []}", "c:1:2: malformed JSON configuration, expected an object"},
        {"{'module_pre': {'module': true}}", "c:1:17: malformed JSON configuration, expected an object"},
        {"{'module_pre': {'module': {\n'enabled': 'true'}}}", "c:2:1: property 'enabled' of 'module' expects a boolean"},
        {"{'module_pre': {'module': {\n'id': null}}}", "c:2:1: property 'id' of 'module' expects a boolean"},
        {"{'module_pre': {'module': {\n'filter': 1}}}", "c:2:1: property 'filter' of 'module' expects a string"},
        {"{'configuration': {'gpu_enabled': 0}}", "c:1:20: configuration key 'gpu_enabled' expects a boolean"},
        {"{'configuration': {'runtime_prefix': 'a\\u0000'}}", "'runtime_prefix' expects a string"},
        {"{'configuration': {'runtime_bitcodes': 'a'}}", "'runtime_bitcodes' expects an array of strings"},
        {"{'configuration': {'function_regex': '('}}", "c:1:20: failed to parse function regex: "},
        {"{'configuration': {'target_regex': '['}}", "c:1:20: failed to parse target regex: "},
        // clang-format on
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        assert_null(round_trip_config(rows[i][0]));
        assert_reported("error: ");
        assert_reported(rows[i][1]);
    }
}

static void test_reports_every_bad_filter(void **)
{
    assert_null(round_trip_config("{'instruction_pre': {'load': {'enabled': true,\n'filter': '('},"
                                  "'store': {'enabled': true,\n'filter': 'x'}}}"));
    assert_reported("c:2:1: malformed filter expression for instrumentation opportunity 'load'");
    assert_reported("c:3:1: malformed filter expression for instrumentation opportunity 'store'");
}

static void test_arguments_fit_the_bit_mask(void **)
{
    for (int i = 0; i < OPPORTUNITY_COUNT; i++) {
        const struct argument *argument = opportunities[i].arguments;
        while (argument[1].name)
            argument++;
        assert_string_equal(argument->name, "id");
        assert_in_range(argument - opportunities[i].arguments, 0, MAX_ARGUMENTS - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equivalent_json_gives_the_same_config),
        cmocka_unit_test(test_warns_of_unknown_names),
        cmocka_unit_test(test_errors_include_a_position),
        cmocka_unit_test(test_reports_every_bad_filter),
        cmocka_unit_test(test_arguments_fit_the_bit_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
