/* Custom arguments and opportunities, registered through instr/pass.h. */
#include "tests/unit/pass/messages.h"

static const char sample[] = "define i32 @f(ptr %p, i32 %n, <2 x i32> %v) {\n"
                             "entry:\n"
                             "  %slot = alloca i32\n"
                             "  %sum = add i32 %n, 1\n"
                             "  %lanes = add <2 x i32> %v, %v\n"
                             "  store i32 %sum, ptr %slot\n"
                             "  br label %exit\n"
                             "exit:\n"
                             "  %first = phi i32 [%sum, %entry]\n"
                             "  %second = phi i32 [%n, %entry]\n"
                             "  ret i32 %first\n"
                             "}\n";

struct fixture {
    struct instr_registry *registry;
    struct instr_config *config;
    Module *module;
};

static bool match_any_instruction(LLVMValueRef, void *)
{
    return true;
}

static int set_up_fixture(void **state)
{
    struct fixture *fixture = *state = g_new(struct fixture, 1);
    fixture->registry = instr_registry_new();
    fixture->config = instr_registry_new_config(fixture->registry);
    fixture->module = module_parse(sample);
    struct instr_opportunity any = {"any", .pre = true, .post = true,
                                    .matches = match_any_instruction};
    return !instr_registry_add_opportunity(fixture->registry, &any, NULL);
}

static int tear_down_fixture(void **state)
{
    struct fixture *fixture = *state;
    g_autoptr(Module) module = fixture->module;
    instr_registry_free(fixture->registry);
    instr_config_free(fixture->config);
    g_free(fixture);
    return 0;
}

static void add_argument(struct fixture *fixture, const char *opportunity,
                         struct instr_argument definition)
{
    assert_true(instr_registry_add_argument(fixture->registry, opportunity, &definition, NULL));
}

/* Enables one hook, and instruments the sample. */
static bool instrument_sample(struct fixture *fixture, const char *section, const char *opportunity,
                              const char *arguments, const char *filter)
{
    assert_true(
        instr_config_enable(fixture->config, section, opportunity, arguments, filter, NULL));
    struct instr_options options = {&fixture->config, 1, .strict = true,
                                    .reporter = reset_reporter()};
    return instr_instrument(fixture->module, &options);
}

static int64_t get_operand_count(const struct instr_site *site, void *)
{
    return LLVMGetNumOperands(site->instruction);
}

static const char *get_value_name(const struct instr_site *site, void *)
{
    return value_get_name(site->value);
}

static LLVMValueRef get_result(const struct instr_site *site, void *)
{
    return site->instruction;
}

static LLVMValueRef get_left_operand(const struct instr_site *site, void *)
{
    return LLVMGetOperand(site->instruction, 0);
}

static void set_left_operand(const struct instr_site *site, LLVMBuilderRef, LLVMValueRef value,
                             void *)
{
    LLVMSetOperand(site->instruction, 0, value);
}

static LLVMValueRef build_negation(const struct instr_site *site, LLVMBuilderRef builder, void *)
{
    return LLVMBuildNeg(builder, LLVMGetOperand(site->instruction, 0), "negated");
}

static void test_custom_arguments_follow_builtin_ones_and_can_be_filtered(void **state)
{
    struct fixture *fixture = *state;
    add_argument(fixture, "numeric",
                 (struct instr_argument){"operand_count", .type = INSTR_ARGUMENT_INT32,
                                         .get_number = get_operand_count});
    add_argument(fixture, "numeric",
                 (struct instr_argument){"label", .type = INSTR_ARGUMENT_STRING,
                                         .get_string = get_value_name});
    add_argument(fixture, "numeric",
                 (struct instr_argument){"negated", .type = INSTR_ARGUMENT_INT32,
                                         .build_value = build_negation});
    assert_true(instrument_sample(fixture, "instruction_pre", "numeric",
                                  "negated,label,operand_count,id",
                                  "label == \"sum\" && operand_count == 2"));
    assert_ir_contains(fixture->module, "%negated = sub i32 0, %n", true);
    assert_ir_contains(fixture->module, "pre_numeric(i32 1, i32 2, ptr @__instrumentor_.str, i32 %",
                       true);
    assert_ir_contains(fixture->module, "freeze i32 %negated", true);
    assert_ir_contains(fixture->module, "c\"sum\\00\"", true);
    assert_ir_contains(fixture->module, "sub <2 x i32>", false);
}

static void test_setter_receives_direct_and_indirect_results(void **state)
{
    struct fixture *fixture = *state;
    add_argument(fixture, "numeric",
                 (struct instr_argument){"operand", .type = INSTR_ARGUMENT_ANY,
                                         .get_value = get_left_operand, .replace_in_pre = true,
                                         .set_value = set_left_operand});
    assert_true(
        instrument_sample(fixture, "instruction_pre", "numeric", "operand,operand.replace", NULL));
    assert_ir_contains(fixture->module, "declare i64 @__instrumentor_pre_numeric(i64)", true);
    assert_ir_contains(fixture->module, "declare void @__instrumentor_pre_numeric_ind(ptr)", true);
    assert_ir_contains(fixture->module, "add i32 %n, 1", false);
    assert_ir_contains(fixture->module, "add <2 x i32> %v, %v", false);
}

static void test_opportunity_that_matches_everything_yields_valid_ir(void **state)
{
    struct fixture *fixture = *state;
    add_argument(fixture, "any",
                 (struct instr_argument){"result", .type = INSTR_ARGUMENT_ANY, .post_only = true,
                                         .get_value = get_result, .replace_in_post = true});
    /* This hook replaces the alloca before the custom sites at it are emitted. */
    assert_true(instr_config_enable(fixture->config, "instruction_pre", "alloca",
                                    "size,size.replace", NULL, NULL));
    assert_true(instr_config_enable(fixture->config, "instruction_pre", "any", "id", NULL, NULL));
    assert_true(
        instrument_sample(fixture, "instruction_post", "any", "result,result.replace,id", NULL));
    /* Instruction 5 is a branch, 6 and 7 are phis, and 8 is the return. */
    assert_ir_contains(fixture->module, "pre_any(i32 5)", true);
    assert_ir_contains(fixture->module, "post_any(i32 -5,", false);
    assert_ir_contains(fixture->module, "pre_any(i32 6)", false);
    assert_ir_contains(fixture->module, "post_any(i32 -6,", true);
    assert_ir_contains(fixture->module, "pre_any(i32 8)", true);
    assert_ir_contains(fixture->module, "ret i32 %first", false);
}

static void test_value_of_the_wrong_type_fails_and_restores_the_module(void **state)
{
    struct fixture *fixture = *state;
    g_autofree char *before = module_print(fixture->module);
    add_argument(fixture, "numeric",
                 (struct instr_argument){"narrow", .type = INSTR_ARGUMENT_INT8,
                                         .get_value = get_left_operand});
    assert_false(instrument_sample(fixture, "instruction_pre", "numeric", "narrow", NULL));
    assert_reported("argument 'narrow' of 'numeric': 'i32 %n' does not fit the declared type");
    g_autofree char *after = module_print(fixture->module);
    assert_same_text(after, before);
}

static void test_replacing_an_operand_without_a_setter_fails(void **state)
{
    struct fixture *fixture = *state;
    add_argument(fixture, "numeric",
                 (struct instr_argument){"operand", .type = INSTR_ARGUMENT_ANY,
                                         .get_value = get_left_operand, .replace_in_post = true});
    assert_false(
        instrument_sample(fixture, "instruction_post", "numeric", "operand,operand.replace", NULL));
    assert_reported("is not the instruction's result");
}

static void test_invalid_arguments_are_rejected(void **state)
{
    static const struct {
        const char *opportunity, *expected;
        struct instr_argument definition;
    } cases[] = {
        {"lod", "no such opportunity", {"a", .get_number = get_operand_count}},
        {"load", "not a C identifier", {"a-b", .get_number = get_operand_count}},
        {"load", "not a C identifier", {.get_number = get_operand_count}},
        {"load", "already in use", {"pointer", .get_number = get_operand_count}},
        {"load", "already in use", {"enabled", .get_number = get_operand_count}},
        {"load", "already in use", {"has_loop", .get_number = get_operand_count}},
        {"load", "exactly one of", {.name = "a"}},
        {"load", "exactly one of", {"a", .get_number = get_operand_count, .get_value = get_result}},
        {"load", "require each other", {"a", .get_string = get_value_name}},
        {"load",
         "requires an integer type",
         {"a", .type = INSTR_ARGUMENT_POINTER, .get_number = get_operand_count}},
        {"load", "requires set_value", {"a", .get_value = get_result, .replace_in_pre = true}},
        {"branch", "no post position", {"a", .post_only = true, .get_value = get_result}},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_false(instr_registry_add_argument(fixture->registry, cases[i].opportunity,
                                                 &cases[i].definition, reset_reporter()));
        assert_reported(cases[i].expected);
    }
}

static void test_invalid_opportunities_are_rejected(void **state)
{
    static const struct {
        const char *expected;
        struct instr_opportunity definition;
    } cases[] = {
        {"already in use", {"load", .pre = true, .matches = match_any_instruction}},
        {"_ind is reserved", {"load_ind", .pre = true, .matches = match_any_instruction}},
        {"matches is NULL", {"a", .pre = true}},
        {"both false", {"a", .matches = match_any_instruction}},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_false(instr_registry_add_opportunity(fixture->registry, &cases[i].definition,
                                                    reset_reporter()));
        assert_reported(cases[i].expected);
    }
}

static void test_last_row_within_the_limits_works(void **state)
{
    struct fixture *fixture = *state;
    char opportunity[16], argument[16];
    int index = 0;
    do
        g_snprintf(opportunity, sizeof opportunity, "o%d", index++);
    while (instr_registry_add_opportunity(
        fixture->registry,
        &(struct instr_opportunity){opportunity, .pre = true, .matches = match_any_instruction},
        reset_reporter()));
    assert_reported("maximum number of opportunities");
    g_snprintf(opportunity, sizeof opportunity, "o%d", index - 2);
    index = 0;
    do
        g_snprintf(argument, sizeof argument, "a%d", index++);
    while (instr_registry_add_argument(
        fixture->registry, opportunity,
        &(struct instr_argument){argument, .get_number = get_operand_count}, reset_reporter()));
    assert_reported("cannot add argument 'a27'");
    assert_true(instrument_sample(fixture, "instruction_pre", opportunity, "a26", NULL));
    assert_ir_contains(fixture->module, "(i8 signext 2)", true);
}

static void test_json_round_trips_only_with_the_registry(void **state)
{
    struct fixture *fixture = *state;
    assert_true(instr_config_enable(fixture->config, "instruction_pre", "any", "id", NULL, NULL));
    g_autofree char *json = instr_config_to_json(fixture->config);
    struct instr_config *parsed = instr_registry_parse_config(fixture->registry, "a.json", json,
                                                              strlen(json), reset_reporter());
    g_autofree char *rewritten = instr_config_to_json(parsed);
    assert_string_equal(rewritten, json);
    assert_string_equal(messages->str, "");
    instr_config_free(parsed);
    instr_config_free(instr_config_parse("a.json", json, strlen(json), reset_reporter()));
    assert_reported("got 'any'");
}

static void test_trace_accepts_plain_configs_but_only_one_registry(void **state)
{
    struct fixture *fixture = *state;
    struct instr_registry *other = instr_registry_new();
    struct instr_config *configs[] = {instr_config_new(), fixture->config,
                                      instr_registry_new_config(other)};
    instr_registry_free(other);
    add_argument(fixture, "store",
                 (struct instr_argument){"operand_count", .get_number = get_operand_count});
    assert_true(instr_config_enable(configs[0], "instruction_pre", "store", "pointer", NULL, NULL));
    assert_true(
        instr_config_enable(configs[1], "instruction_pre", "store", "operand_count", NULL, NULL));
    struct instr_options options = {configs, 3, INSTR_SINK_TRACE, .reporter = reset_reporter()};
    assert_false(instr_instrument(fixture->module, &options));
    assert_reported("must use the same registry");
    options.config_count = 2;
    assert_true(instr_instrument(fixture->module, &options));
    /* The site table has the field names. */
    assert_ir_contains(fixture->module, "operand_count", true);
    assert_ir_contains(fixture->module, "pointer", true);
    instr_config_free(configs[0]);
    instr_config_free(configs[2]);
}

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_fixture, tear_down_fixture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_custom_arguments_follow_builtin_ones_and_can_be_filtered),
        FIXTURE_TEST(test_setter_receives_direct_and_indirect_results),
        FIXTURE_TEST(test_opportunity_that_matches_everything_yields_valid_ir),
        FIXTURE_TEST(test_value_of_the_wrong_type_fails_and_restores_the_module),
        FIXTURE_TEST(test_replacing_an_operand_without_a_setter_fails),
        FIXTURE_TEST(test_invalid_arguments_are_rejected),
        FIXTURE_TEST(test_invalid_opportunities_are_rejected),
        FIXTURE_TEST(test_last_row_within_the_limits_works),
        FIXTURE_TEST(test_json_round_trips_only_with_the_registry),
        FIXTURE_TEST(test_trace_accepts_plain_configs_but_only_one_registry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
