/* Any bytes as a config. Writing an accepted config, parsing that and writing it again must give
 * identical JSON. json_mutator.c keeps most inputs syntactically valid. */
#include "tests/fuzz/pass/checking_reporter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct instr_config *config =
        instr_config_parse("input", (const char *)data, size, &checking_reporter);
    if (!config)
        return 0;
    g_autofree char *written = instr_config_to_json(config);
    instr_config_free(config);
    config = instr_config_parse("written", written, strlen(written), &checking_reporter);
    g_assert_nonnull(config);
    g_autofree char *rewritten = instr_config_to_json(config);
    g_assert_cmpstr(written, ==, rewritten);
    instr_config_free(config);
    return 0;
}
