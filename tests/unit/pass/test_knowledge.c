/* Building, reading, querying and dropping facts, and checking assumptions. */
#include "instr/knowledge.h"
#include "support.h"

#define ASSUME "declare void @llvm.assume(i1)\n"

static LLVMValueRef get_preceding_instruction(Module *module, const char *name)
{
    return LLVMGetPreviousInstruction(find_value(module, name));
}

static void test_salvage_adds_only_implied_facts(void **)
{
    g_autoptr(Module) module =
        module_parse("define void @f(ptr %p, ptr %q, ptr %device, i64 %n, ptr swifterror %e) {\n"
                     "  %field = getelementptr inbounds i8, ptr %p, i64 8\n"
                     "  %a = load i32, ptr %field, align 16\n"
                     "  %anywhere = getelementptr i8, ptr %q, i64 %n\n"
                     "  %b = load i8, ptr %anywhere\n"
                     "  %c = load volatile i32, ptr %device, align 4\n"
                     "  %d = add i64 %n, 1\n"
                     "  %error = load ptr, ptr %e\n"
                     "  ret void\n"
                     "}\n");
    LLVMValueRef detached = instr_assume_build(find_value(module, "a"));
    assert_null(LLVMGetInstructionParent(detached));
    assert_true(
        instr_assume_has(detached, find_value(module, "p"), "nonnull", INSTR_ASSUME_LOWEST, NULL));
    LLVMDeleteInstruction(detached);
    assert_non_null(instr_knowledge_salvage(find_value(module, "a")));
    assert_null(instr_knowledge_salvage(find_value(module, "b")));
    assert_non_null(instr_knowledge_salvage(find_value(module, "c")));
    assert_null(instr_assume_build(find_value(module, "d")));
    assert_null(instr_knowledge_salvage(find_value(module, "error")));
    assert_ir_contains(
        module,
        "[ \"dereferenceable\"(ptr %p, i64 12), \"nonnull\"(ptr %p), \"align\"(ptr %p, i64 8) ]",
        true);
    assert_ir_contains(module, "[ \"align\"(ptr %device, i64 4) ]", true);
    assert_valid_module(module);
}

static void test_bundles_are_read(void **)
{
    g_autoptr(Module) module = module_parse(
        ASSUME "define void @f(ptr %p, ptr %q) {\n"
               "  call void @llvm.assume(i1 true) [ \"align\"(ptr %p, i64 8), \"cold\"(), "
               "\"align\"(ptr %p, i64 64, i64 32),"
               " \"align\"(ptr %p, i64 4), \"nonnull\"(ptr %q) ]\n"
               "  %full = alloca i8\n"
               "  call void @llvm.assume(i1 true) [ \"ignore\"(ptr poison), \"noundef\"(i32 1) ]\n"
               "  %empty = alloca i8\n"
               "  ret void\n"
               "}\n");
    LLVMValueRef assume = get_preceding_instruction(module, "full"), p = find_value(module, "p"),
                 q = find_value(module, "q");
    uint64_t number;
    assert_true(instr_assume_has(assume, p, "align", INSTR_ASSUME_HIGHEST, &number));
    assert_int_equal(number, 32);
    assert_true(instr_assume_has(assume, p, "align", INSTR_ASSUME_LOWEST, &number));
    assert_int_equal(number, 4);
    assert_true(instr_assume_has(assume, NULL, "cold", INSTR_ASSUME_HIGHEST, NULL));
    assert_false(instr_assume_has(assume, q, "align", INSTR_ASSUME_HIGHEST, NULL));

    assert_null(instr_fact_at_operand(assume, 0).attribute);
    assert_int_equal(instr_fact_at_operand(assume, 5).argument, 32);
    assert_string_equal(instr_fact_at_use(LLVMGetFirstUse(q)).attribute, "nonnull");
    assert_false(instr_assume_is_empty(assume));
    assert_true(instr_assume_is_empty(get_preceding_instruction(module, "empty")));

    struct instr_fact_map *map = instr_fact_map_new();
    instr_fact_map_fill(map, assume);
    unsigned count;
    const struct instr_fact_range *range = instr_fact_map_find(map, p, "align", &count);
    assert_true(count == 1 && range->assume == assume && range->min == 4 && range->max == 32);
    assert_null(instr_fact_map_find(map, p, "nonnull", &count));
    instr_fact_map_free(map);
}

static void test_known_facts_depend_on_the_instruction(void **)
{
    g_autoptr(Module) module = module_parse(
        ASSUME "declare void @free(ptr)\n"
               "@g = global [10 x i32] zeroinitializer, align 16\n"
               "@weak = extern_weak global i32\n"
               "define void @f(ptr %p, ptr align 8 dereferenceable(24) %r, i1 %c, i64 %n) {\n"
               "  %slot = alloca i64, i32 2, align 8\n"
               "  %stack = load i8, ptr %slot\n"
               "  %inside = load i8, ptr getelementptr (i8, ptr @g, i64 4)\n"
               "  %outside = load i8, ptr getelementptr (i8, ptr @g, i64 -8)\n"
               "  %absent = load i8, ptr @weak\n"
               "  %element = getelementptr inbounds i32, ptr %r, i64 %n\n"
               "  %indexed = load i8, ptr %element\n"
               "  %early = load i64, ptr %p, align 8\n"
               "  br i1 %c, label %then, label %end\n"
               "then:\n"
               "  call void @llvm.assume(i1 true) [ \"dereferenceable\"(ptr %p, i64 8), "
               "\"align\"(ptr %p, i64 32) ]\n"
               "  %assumed = load i8, ptr %p\n"
               "  %reference = load i8, ptr %r\n"
               "  call void @free(ptr %p)\n"
               "  %freed = load i8, ptr %p\n"
               "  br label %end\n"
               "end:\n"
               "  %joined = load i8, ptr %p\n"
               "  %stale = load i8, ptr %r\n"
               "  %test = icmp ne ptr %p, null\n"
               "  call void @llvm.assume(i1 %test)\n"
               "  %compared = load i8, ptr %p\n"
               "  ret void\n"
               "}\n");
    static const struct {
        const char *load;
        struct instr_known known;
    } expected[] = {
        {"stack", {true, 8, 16}},   {"inside", {true, 4, 36}},    {"outside", {false, 8, 0}},
        {"absent", {false, 1, 0}},  {"indexed", {true, 4, 0}},    {"early", {false, 1, 0}},
        {"assumed", {true, 32, 8}}, {"reference", {true, 8, 24}}, {"freed", {true, 32, 0}},
        {"joined", {false, 1, 0}},  {"stale", {true, 8, 0}},      {"compared", {true, 1, 0}},
    };
    struct instr_knowledge *knowledge = instr_knowledge_new(find_value(module, "f"));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        LLVMValueRef load = find_value(module, expected[i].load);
        struct instr_known known = instr_known_at(knowledge, LLVMGetOperand(load, 0), load);
        if (known.nonnull != expected[i].known.nonnull || known.align != expected[i].known.align ||
            known.dereferenceable != expected[i].known.dereferenceable)
            fail_msg("%s: %d, %d, %d", expected[i].load, known.nonnull, (int)known.align,
                     (int)known.dereferenceable);
    }
    instr_knowledge_free(knowledge);
}

static void test_callee_that_synchronizes_may_free(void **)
{
    g_autoptr(Module) module = module_parse("declare void @library() nofree\n"
                                            "define void @hand_over(ptr %flag) nofree {\n"
                                            "  store atomic i8 1, ptr %flag release, align 1\n"
                                            "  ret void\n"
                                            "}\n"
                                            "define void @f(ptr dereferenceable(8) %p) {\n"
                                            "  call void @library()\n"
                                            "  %before = load i8, ptr %p\n"
                                            "  call void @hand_over(ptr %p)\n"
                                            "  %after = load i8, ptr %p\n"
                                            "  ret void\n"
                                            "}\n");
    struct instr_knowledge *knowledge = instr_knowledge_new(find_value(module, "f"));
    LLVMValueRef p = find_value(module, "p");
    assert_int_equal(instr_known_at(knowledge, p, find_value(module, "before")).dereferenceable, 8);
    assert_int_equal(instr_known_at(knowledge, p, find_value(module, "after")).dereferenceable, 0);
    instr_knowledge_free(knowledge);
}

static void test_replacing_drops_false_facts(void **)
{
    g_autoptr(Module) module = module_parse(
        ASSUME
        "declare void @use(i32)\n"
        "define range(i32 0, 9) i32 @f(ptr %p, ptr %moved, i32 %new, i32 returned %other) {\n"
        "  %v = load i32, ptr %p, align 4, !range !{i32 0, i32 8}\n"
        "  %sum = add nuw i32 %new, 1\n"
        "  %apart = add nsw i32 %other, 1\n"
        "  %small = icmp ult i32 %sum, 9\n"
        "  call void @llvm.assume(i1 %small)\n"
        "  call void @llvm.assume(i1 true) [ \"noundef\"(i32 %sum), \"noundef\"(i32 %apart) ]\n"
        "  call void @use(i32 signext range(i32 1, 9) %sum)\n"
        "  ret i32 %sum\n"
        "}\n");
    struct instr_sandbox *sandbox = instr_sandbox_new(module);
    instr_knowledge_replace_operand(find_value(module, "v"), 0, find_value(module, "moved"));
    instr_knowledge_drop_derived(sandbox, (LLVMValueRef[]){find_value(module, "new")}, 1);
    instr_sandbox_free(sandbox);
    assert_ir_contains(module, "{\n  %v = load i32, ptr %moved", true);
    assert_ir_contains(module, "range", false);
    assert_ir_contains(module, "returned", false);
    assert_ir_contains(module, "nuw", false);
    assert_ir_contains(module, "(i1 %small)", false);
    assert_ir_contains(module, "[ \"noundef\"(i32 %apart) ]", true);
    assert_ir_contains(module, "add nsw", true);
    assert_ir_contains(module, "signext", true);
    assert_valid_module(module);
}

/* Constant addresses make each check fold, so that its result can be read. */
static char *describe_check_results(LLVMValueRef instruction)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(value_get_context(instruction));
    LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(instruction));
    GString *text = g_string_new(NULL);
    unsigned count;
    g_autofree struct instr_promise *assumptions = instr_promises_of(instruction, &count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef check = instr_promise_build_check(builder, &assumptions[i]);
        const char *result = !LLVMIsAConstantInt(check) ? "?"
                             : LLVMIsNull(check)        ? "broken"
                                                        : "kept";
        g_string_append_printf(text, "%s%s %s; ",
                               assumptions[i].parameter == INSTR_PROMISE_OF_RESULT ? "result " : "",
                               instr_promise_kind_name(assumptions[i].kind), result);
    }
    LLVMDisposeBuilder(builder);
    return g_string_free(text, false);
}

static void test_assumptions_are_checked_and_removed(void **)
{
    g_autoptr(Module) module = module_parse(
        ASSUME "declare ptr @take(ptr nonnull, ptr)\n"
               "declare void @copy(ptr byval(i8) align 32, ptr byref(i8) align 64)\n"
               "define void @f(i1 %c) {\n"
               "  call void @llvm.assume(i1 %c)\n"
               "  %first = alloca i8\n"
               "  call void @llvm.assume(i1 true) [ \"align\"(ptr null, i64 16, i64 32), "
               "\"align\"(ptr null, i64 16, i32 4) ]\n"
               "  %call = call align 8 ptr @take(ptr dereferenceable(4) null, ptr align 1 null)\n"
               "  ret void\n"
               "}\n");
    LLVMValueRef instructions[] = {get_preceding_instruction(module, "first"),
                                   get_preceding_instruction(module, "call"),
                                   find_value(module, "call")};
    static const char *const expected[] = {"condition ?; ", "align kept; align broken; ",
                                           "result align ?; nonnull broken; "};
    struct instr_sandbox *sandbox = instr_sandbox_new(module);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        g_autofree char *text = describe_check_results(instructions[i]);
        assert_string_equal(text, expected[i]);
        instr_promises_withdraw(sandbox, instructions[i]);
    }
    instr_sandbox_free(sandbox);
    instr_promises_withdraw_declared(module);
    assert_ir_contains(module, "call void @llvm.assume", false);
    assert_ir_contains(module, "call ptr @take(ptr null, ptr null)", true);
    assert_ir_contains(module, "(ptr byval(i8) align 32, ptr byref(i8) align 64)", true);
    assert_ir_contains(module, "declare ptr @take(ptr, ptr)", true);
    assert_valid_module(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_salvage_adds_only_implied_facts),
        cmocka_unit_test(test_bundles_are_read),
        cmocka_unit_test(test_known_facts_depend_on_the_instruction),
        cmocka_unit_test(test_callee_that_synchronizes_may_free),
        cmocka_unit_test(test_replacing_drops_false_facts),
        cmocka_unit_test(test_assumptions_are_checked_and_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
