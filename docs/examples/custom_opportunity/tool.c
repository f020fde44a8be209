/* A tool that extends the pass with the argument `is_stack` of `load`, and the opportunity
 * `select`.
 *
 *     cc tool.c $(pkg-config --cflags --libs instr-pass) -o tool
 *     clang-22 -O1 -c -emit-llvm app.c
 *     ./tool hooks config.json <app.bc >hooked.bc    # also writes select_stubs.c
 *     clang-22 hooked.bc select_stubs.c -o app
 *
 * With `trace` in place of `hooks`, link the result with `pkg-config --libs instr`. */
#include <instr/pass.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/IRReader.h>
#include <stdio.h>
#include <string.h>

static int64_t get_is_stack(const struct instr_site *site, void *)
{
    LLVMValueRef pointer = LLVMGetOperand(site->instruction, 0);
    while (LLVMIsAGetElementPtrInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    return LLVMIsAAllocaInst(pointer) != NULL;
}

static bool is_scalar_select(LLVMValueRef instruction, void *)
{
    return LLVMIsASelectInst(instruction) &&
           LLVMGetTypeKind(LLVMTypeOf(LLVMGetOperand(instruction, 0))) == LLVMIntegerTypeKind;
}

static LLVMValueRef get_condition(const struct instr_site *site, void *)
{
    return LLVMGetOperand(site->instruction, 0);
}

static void set_condition(const struct instr_site *site, LLVMBuilderRef, LLVMValueRef value, void *)
{
    LLVMSetOperand(site->instruction, 0, value);
}

static LLVMValueRef get_result(const struct instr_site *site, void *)
{
    return site->instruction;
}

static bool add_definitions(struct instr_registry *registry)
{
    struct instr_argument is_stack = {.name = "is_stack",
                                      .description = "1 if the address is based on an alloca.",
                                      .type = INSTR_ARGUMENT_INT8,
                                      .get_number = get_is_stack};
    struct instr_opportunity select = {.name = "select",
                                       .description = "A choice between two values.",
                                       .pre = true,
                                       .post = true,
                                       .matches = is_scalar_select};
    struct instr_argument condition = {.name = "condition",
                                       .type = INSTR_ARGUMENT_INT8,
                                       .get_value = get_condition,
                                       .replace_in_pre = true,
                                       .set_value = set_condition};
    struct instr_argument result = {.name = "result",
                                    .type = INSTR_ARGUMENT_ANY,
                                    .post_only = true,
                                    .get_value = get_result,
                                    .replace_in_post = true};
    return instr_registry_add_argument(registry, "load", &is_stack, NULL) &&
           instr_registry_add_opportunity(registry, &select, NULL) &&
           instr_registry_add_argument(registry, "select", &condition, NULL) &&
           instr_registry_add_argument(registry, "select", &result, NULL);
}

/* Reads IR or bitcode from stdin, and writes bitcode to stdout. */
static bool instrument_stdin(struct instr_config *config, enum instr_sink sink)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef input;
    LLVMModuleRef module;
    char *error = NULL;
    struct instr_options options = {.configs = &config, .config_count = 1, .sink = sink};
    bool ok = !LLVMCreateMemoryBufferWithSTDIN(&input, &error) &&
              !LLVMParseIRInContext(context, input, &module, &error) &&
              instr_instrument(module, &options) && !LLVMWriteBitcodeToFile(module, "-");
    if (error)
        fprintf(stderr, "%s\n", error);
    LLVMDisposeMessage(error);
    LLVMContextDispose(context);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "hooks") != 0 && strcmp(argv[1], "trace") != 0)) {
        fprintf(stderr, "usage: %s hooks|trace CONFIG <INPUT >OUTPUT\n", argv[0]);
        return 2;
    }
    enum instr_sink sink = strcmp(argv[1], "trace") == 0 ? INSTR_SINK_TRACE : INSTR_SINK_HOOKS;
    struct instr_registry *registry = instr_registry_new();
    struct instr_config *config =
        add_definitions(registry) ? instr_registry_read_config(registry, argv[2], NULL) : NULL;
    instr_registry_free(registry);
    bool ok = config && instrument_stdin(config, sink);
    instr_config_free(config);
    return !ok;
}
