/* A dry run of the whole pass leaves real modules as they were. */
#include "tests/unit/pass/support.h"

#include <instr/pass.h>

static void count_sites(const struct instr_rewrite *rewrite, void *sites)
{
    assert_false(rewrite->rejected);
    *(unsigned *)sites += rewrite->sites;
}

static void assert_reverts(Module *module, struct instr_config *config, enum instr_sink sink)
{
    g_autofree char *before = module_print(module);
    unsigned sites = 0;
    assert_true(instr_config_enable(config, "instruction_pre", "assume", "kind,value", NULL, NULL));
    assert_true(instr_config_enable(config, "instruction_post", "gep", "offset", NULL, NULL));
    assert_true(instr_instrument(module, &(struct instr_options){.configs = &config,
                                                                 .config_count = 1,
                                                                 .sink = sink,
                                                                 .dry_run = true,
                                                                 .summarize = count_sites,
                                                                 .data = &sites}));
    instr_config_free(config);
    g_autofree char *after = module_print(module);
    assert_same_text(after, before);
    assert_valid_module(module);
    assert_true(sites > 10);
}

static void test_both_sinks_revert(void **)
{
    Module *modules[] = {module_compile_cxx(0), module_compile_cxx(2), module_compile_csmith(1, 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        struct instr_config *replacing = instr_config_new_default(), *calls = instr_config_new();
        assert_true(instr_config_set(replacing, "balanced_exits", "true", NULL));
        assert_reverts(modules[i], replacing, INSTR_SINK_HOOKS);
        assert_true(instr_config_enable(calls, "function_pre", "function", "", NULL, NULL));
        assert_true(instr_config_enable(calls, "function_post", "function", "", NULL, NULL));
        assert_reverts(modules[i], calls, INSTR_SINK_TRACE);
        module_free(modules[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_both_sinks_revert)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
