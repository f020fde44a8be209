/* The assume builder against LLVM's own, fact for fact. */
#include "instr/gep.h"
#include "instr/knowledge.h"
#include "pass/knowledge/bundles.h"
#include "support.h"

#include <glib/gstdio.h>
#include <llvm-c/BitWriter.h>

/* Removes the two things about which we claim less than LLVM does; see docs/rewriting.md. */
static void remove_known_differences(Module *module)
{
    WALK_FUNCTIONS (function, module) {
        WALK_INSTRUCTIONS (instruction, function) {
            if (instr_is_gep(instruction))
                LLVMSetIsInBounds(instruction, true);
            if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction))
                LLVMSetVolatile(instruction, false);
        }
    }
}

/* Names a value in a way that is the same in both modules. */
static char *describe_value(GHashTable *numbers, LLVMValueRef value)
{
    if (!value || LLVMIsAGlobalValue(value))
        return g_strconcat("@", value ? value_get_name(value) : "", NULL);
    if (!LLVMIsConstant(value))
        return g_strdup_printf("%%%u", GPOINTER_TO_UINT(g_hash_table_lookup(numbers, value)));
    char *printed = LLVMPrintValueToString(value), *text = g_strdup(printed);
    LLVMDisposeMessage(printed);
    return text;
}

static void list_function_facts(GPtrArray *lines, LLVMValueRef function)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        g_hash_table_insert(numbers, LLVMGetParam(function, i), GUINT_TO_POINTER(i));
    WALK_INSTRUCTIONS (instruction, function)
        if (!instr_is_assume(instruction))
            g_hash_table_insert(numbers, instruction, GUINT_TO_POINTER(g_hash_table_size(numbers)));
    unsigned preceding_index = 0;
    WALK_INSTRUCTIONS (instruction, function) {
        if (!instr_is_assume(instruction)) {
            preceding_index = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, instruction));
            continue;
        }
        g_autoptr(GArray) bundles = get_assume_bundles(instruction);
        for (unsigned i = 0; i < bundles->len; i++) {
            struct instr_fact fact = g_array_index(bundles, struct bundle, i).fact;
            g_autofree char *value = describe_value(numbers, fact.value);
            g_ptr_array_add(lines,
                            g_strdup_printf("%.20s#%x after %06u: %s(%s, %" G_GUINT64_FORMAT ")",
                                            value_get_name(function),
                                            g_str_hash(value_get_name(function)), preceding_index,
                                            fact.attribute, value, fact.argument));
        }
    }
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *list_facts(Module *module, unsigned *count)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    WALK_FUNCTIONS (function, module)
        list_function_facts(lines, function);
    g_ptr_array_sort(lines, compare_strings);
    *count = lines->len;
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (char **)lines->pdata);
}

/* Returns the number of facts. */
static unsigned compare_with_llvm(Module *module)
{
    remove_known_differences(module);
    g_autofree char *path = NULL;
    int file = g_file_open_tmp("retain-XXXXXX.bc", &path, NULL);
    assert_int_equal(LLVMWriteBitcodeToFD(module, file, true, false), 0);
    g_autoptr(Module) llvm_result = module_read_command_output(
        "'" OPT "' -S -passes=assume-builder --enable-knowledge-retention '%s'", path);
    g_unlink(path);
    instr_knowledge_retain(module);
    assert_valid_module(module);
    unsigned count;
    g_autofree char *actual = list_facts(module, &count);
    g_autofree char *expected = list_facts(llvm_result, &count);
    assert_same_text(actual, expected);
    module_free(module);
    return count;
}

static void test_facts_match_llvm(void **)
{
    for (unsigned seed = 1; seed <= 4; seed++)
        assert_true(compare_with_llvm(module_compile_csmith(seed, seed % 2)) > 0);
    assert_true(compare_with_llvm(module_compile_cxx(2)) > 100);
}

static void test_given_file_has_same_facts(void **path)
{
    print_message("%u facts\n", compare_with_llvm(module_read_command_output("'" OPT "' -S '%s'",
                                                                             (char *)*path)));
}

/* Given a file of IR, it checks that instead. */
int main(int argc, char **argv)
{
    const struct CMUnitTest given[] = {
        cmocka_unit_test_prestate(test_given_file_has_same_facts, argv[1])};
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_facts_match_llvm)};
    return argc > 1 ? cmocka_run_group_tests(given, NULL, NULL)
                    : cmocka_run_group_tests(tests, NULL, NULL);
}
