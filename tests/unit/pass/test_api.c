/* instr/pass.h, as another tool would use it. */
#include "tests/unit/pass/messages.h"

static const char sample[] = "define void @f(ptr %p) {\n"
                             "  store i8 1, ptr %p\n"
                             "  store volatile i8 2, ptr %p\n"
                             "  ret void\n"
                             "}\n";

static struct instr_config *create_store_config(const char *arguments)
{
    struct instr_config *config = instr_config_new();
    assert_true(instr_config_set(config, "runtime_prefix", "my_", NULL));
    assert_true(instr_config_enable(config, "instruction_pre", "store", arguments, NULL, NULL));
    return config;
}

static bool is_volatile(const struct instr_site *site, void *)
{
    return LLVMGetVolatile(site->value);
}

static void record_site(const struct instr_site *site, void *notes)
{
    g_string_append_printf(notes, "%s %s %d: %s\n", value_get_name(site->function),
                           site->opportunity, site->id, site->skipped ? site->skipped : "taken");
}

static void test_callback_selects_sites(void **)
{
    g_autoptr(Module) module = module_parse(sample);
    g_autoptr(GString) notes = g_string_new(NULL);
    struct instr_config *config = create_store_config("value, id");
    assert_true(
        instr_instrument(module, &(struct instr_options){&config, 1, .pick = is_volatile,
                                                         .observe = record_site, .data = notes}));
    assert_string_equal(notes->str, "f store 1: the caller did not pick it\nf store 2: taken\n");
    assert_ir_contains(module, "@my_pre_store(i64 1", false);
    assert_ir_contains(module, "@my_pre_store(i64 2, i32 2)", true);
    instr_config_free(config);
}

static void test_ids_restart_in_each_module(void **)
{
    struct instr_config *config = create_store_config("id");
    for (int i = 0; i < 2; i++) {
        g_autoptr(Module) module = module_parse(sample);
        struct instr_options options = {&config, 1, .once = true};
        assert_true(instr_instrument(module, &options));
        g_autofree char *once = module_print(module);
        assert_true(instr_instrument(module, &options));
        g_autofree char *twice = module_print(module);
        assert_same_text(twice, once);
        assert_ir_contains(module, "@my_pre_store(i32 1)", true);
    }
    instr_config_free(config);
}

static void test_rejected_edit_leaves_config_unchanged(void **)
{
    struct instr_config *config = create_store_config("id");
    g_autofree char *before = instr_config_to_json(config);
    const struct instr_reporter *reporter = reset_reporter();
    assert_false(instr_config_enable(config, "instruction_pre", "store", "pointr", NULL, reporter));
    assert_reported("did you mean 'pointer'?");
    assert_false(instr_config_enable(config, "instruction_pre", "store", "value", "(", reporter));
    assert_false(instr_config_enable(config, "instructions", "store", "", NULL, reporter));
    assert_false(instr_config_set(config, "function_regex", "(", reporter));
    assert_false(instr_config_set(config, "host_enabled", "1", reporter));
    assert_false(instr_config_set(config, "colour", "red", reporter));
    g_autofree char *after = instr_config_to_json(config);
    assert_same_text(after, before);
    instr_config_free(config);
}

static void test_error_leaves_module_unchanged(void **)
{
    g_autoptr(Module) module = module_parse(sample);
    g_autofree char *before = module_print(module);
    struct instr_config *config = instr_config_new_default();
    assert_true(instr_config_set(config, "runtime_stubs_file", "stubs.h", NULL));
    assert_false(instr_instrument(
        module, &(struct instr_options){&config, 1, .reporter = reset_reporter()}));
    assert_reported("stubs.h: name a C file");
    g_autofree char *after = module_print(module);
    assert_same_text(after, before);
    instr_config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_callback_selects_sites),
        cmocka_unit_test(test_ids_restart_in_each_module),
        cmocka_unit_test(test_rejected_edit_leaves_config_unchanged),
        cmocka_unit_test(test_error_leaves_module_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
