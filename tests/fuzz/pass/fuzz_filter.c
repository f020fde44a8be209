/* Any text as a filter. A filter that parses is evaluated at the sites of a small module. */
#include "pass/llvm/version.h"
#include "tests/fuzz/pass/checking_reporter.h"

static const char module_text[] =
    "define i128 @f(i128 %a, ptr %p) {\n"
    "  %b = add nuw i128 %a, -170141183460469231731687303715884105728\n"
    "  %c = call i128 @f(i128 %b, ptr null)\n"
    "  call void %p()\n"
    "  ret i128 %c\n"
    "}\n";

static void evaluate_filters(struct instr_config *config)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module = parse_ir(
        context, LLVMCreateMemoryBufferWithMemoryRangeCopy(module_text, strlen(module_text), "m"),
        &(char *){NULL});
    g_assert_true(
        instr_instrument(module, &(struct instr_options){&config, 1, .strict = true,
                                                         .reporter = &checking_reporter}));
    LLVMContextDispose(context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *filter = g_strndup(size ? (const char *)data : "", size);
    struct instr_config *config = instr_config_new();
    bool is_parsed = instr_config_enable(config, "instruction_pre", "numeric",
                                         "left,right,flags,size,id", filter, &checking_reporter);
    is_parsed |=
        instr_config_enable(config, "instruction_post", "call", "callee,callee_name,parameters,id",
                            filter, &checking_reporter);
    if (is_parsed)
        evaluate_filters(config);
    instr_config_free(config);
    return 0;
}
