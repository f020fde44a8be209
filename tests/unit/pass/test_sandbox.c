/* The sandbox: random edits of real modules revert exactly, and accepted ones stay. */
#include "instr/knowledge.h"
#include "instr/sandbox.h"
#include "support.h"

#include <llvm-c/DebugInfo.h>

struct editor {
    struct instr_sandbox *sandbox;
    Module *module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMValueRef function;
    GRand *random;
};

static unsigned get_random_index(struct editor *editor, unsigned limit)
{
    return g_rand_int_range(editor->random, 0, (int)limit);
}

/* A random instruction, of `type` if that is given. NULL if there is none. */
static LLVMValueRef pick_instruction(struct editor *editor, LLVMTypeRef type)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    WALK_INSTRUCTIONS (instruction, editor->function)
        if (!type || LLVMTypeOf(instruction) == type)
            g_ptr_array_add(all, instruction);
    return all->len ? all->pdata[get_random_index(editor, all->len)] : NULL;
}

static LLVMValueRef skip_phis(LLVMValueRef instruction)
{
    while (LLVMIsAPHINode(instruction))
        instruction = LLVMGetNextInstruction(instruction);
    return instruction;
}

static LLVMValueRef build_hook_call(struct editor *editor, LLVMValueRef instruction,
                                    LLVMTypeRef result)
{
    LLVMValueRef text =
        LLVMAddGlobal(editor->module, LLVMInt8TypeInContext(editor->context), "text");
    LLVMTypeRef pointer = LLVMTypeOf(text), type = LLVMFunctionType(result, &pointer, 1, false);
    instruction = skip_phis(instruction);
    if (get_random_index(editor, 2))
        LLVMPositionBuilderBefore(editor->builder, instruction);
    else
        LLVMPositionBuilderBeforeInstrAndDbgRecords(editor->builder, instruction);
    return LLVMBuildCall2(editor->builder, type, LLVMAddFunction(editor->module, "hook", type),
                          &text, 1, "");
}

static void insert_call(struct editor *editor, LLVMValueRef instruction)
{
    LLVMValueRef call =
        build_hook_call(editor, instruction, LLVMInt32TypeInContext(editor->context));
    g_autofree char *name = g_strdup(value_get_name(pick_instruction(editor, NULL)));
    LLVMSetValueName2(call, name, strlen(name));
}

static void erase_instruction(struct editor *editor, LLVMValueRef instruction)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    bool is_terminator = LLVMIsATerminatorInst(instruction);
    instr_knowledge_salvage(instruction);
    instr_sandbox_erase(editor->sandbox, instruction);
    LLVMPositionBuilderAtEnd(editor->builder, block);
    if (is_terminator)
        LLVMBuildUnreachable(editor->builder);
}

static void move_instruction(struct editor *editor, LLVMValueRef instruction)
{
    if (!LLVMIsATerminatorInst(instruction) && !LLVMIsAPHINode(instruction))
        instr_sandbox_move_before(instruction, skip_phis(pick_instruction(editor, NULL)));
}

static void change_operand(struct editor *editor, LLVMValueRef instruction)
{
    if (!LLVMGetNumOperands(instruction))
        return;
    unsigned index = get_random_index(editor, LLVMGetNumOperands(instruction));
    LLVMValueRef old = LLVMGetOperand(instruction, index),
                 other = pick_instruction(editor, LLVMTypeOf(old));
    if (other && !LLVMIsConstant(old) && !LLVMIsAPHINode(instruction))
        instr_knowledge_replace_operand(instruction, index, other);
    else if (other && !LLVMIsConstant(old))
        LLVMSetOperand(instruction, index, other);
}

static bool is_randomly_selected(LLVMValueRef, void *editor)
{
    return get_random_index(editor, 2);
}

static void replace_uses(struct editor *editor, LLVMValueRef instruction)
{
    if (!get_random_index(editor, 4) && LLVMCountParams(editor->function))
        instruction = LLVMGetParam(editor->function,
                                   get_random_index(editor, LLVMCountParams(editor->function)));
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (LLVMGetTypeKind(type) == LLVMVoidTypeKind)
        return;
    LLVMValueRef choices[] = {build_hook_call(editor, pick_instruction(editor, NULL), type),
                              pick_instruction(editor, type), LLVMConstNull(type)};
    LLVMValueRef other = choices[get_random_index(editor, G_N_ELEMENTS(choices))];
    instr_sandbox_replace_uses(editor->function, instruction, other,
                               get_random_index(editor, 2) ? is_randomly_selected : NULL, editor);
    instr_knowledge_drop_derived(editor->sandbox, &other, 1);
}

static void split_block(struct editor *, LLVMValueRef instruction)
{
    instr_sandbox_split_block(skip_phis(instruction), "entry");
}

static void add_edge(struct editor *editor, LLVMValueRef instruction)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block);
    if (!LLVMGetNumSuccessors(terminator))
        return;
    unsigned index = get_random_index(editor, LLVMGetNumSuccessors(terminator));
    LLVMBasicBlockRef to = LLVMGetSuccessor(terminator, index);
    if (LLVMIsASwitchInst(terminator)) {
        LLVMAddCase(terminator, LLVMConstAllOnes(LLVMTypeOf(LLVMGetOperand(terminator, 0))), to);
        instr_sandbox_copy_incoming(to, block, block);
    }
    instr_sandbox_split_edge(terminator, index, "edge");
}

static void move_block(struct editor *editor, LLVMValueRef instruction)
{
    LLVMBasicBlockRef other = LLVMGetInstructionParent(pick_instruction(editor, NULL));
    if (other != LLVMGetInstructionParent(instruction))
        LLVMMoveBasicBlockBefore(LLVMGetInstructionParent(instruction), other);
}

static void change_annotations(struct editor *editor, LLVMValueRef instruction)
{
    LLVMAttributeRef cold = LLVMCreateEnumAttribute(editor->context, get_attribute_kind("cold"), 0);
    LLVMAddAttributeAtIndex(editor->function, LLVMAttributeFunctionIndex, cold);
    LLVMRemoveEnumAttributeAtIndex(editor->function, 1, get_attribute_kind("noundef"));
    LLVMSetPersonalityFn(editor->function, editor->function);
    if (is_call_instruction(instruction))
        LLVMAddCallSiteAttribute(instruction, LLVMAttributeFunctionIndex, cold);
    if (LLVMIsACallInst(instruction))
        LLVMSetTailCallKind(instruction, LLVMTailCallKindNoTail);
    if (LLVMIsALoadInst(instruction))
        LLVMSetAlignment(instruction, 256);
    if (*value_get_name(instruction))
        LLVMSetValueName2(instruction, "retval", 6);
    LLVMSetMetadata(
        instruction, LLVMGetMDKindIDInContext(editor->context, "nosanitize", 10),
        LLVMMetadataAsValue(editor->context, LLVMMDNodeInContext2(editor->context, NULL, 0)));
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(editor->context, "tbaa", 4), NULL);
    LLVMInstructionSetDebugLoc(instruction, NULL);
}

static void apply_random_edits(struct editor *editor)
{
    static void (*const edits[])(struct editor *, LLVMValueRef) = {
        insert_call, erase_instruction, move_instruction, change_operand,    replace_uses,
        split_block, add_edge,          move_block,       change_annotations};
    for (unsigned count = 1 + get_random_index(editor, 40); count; count--)
        edits[get_random_index(editor, G_N_ELEMENTS(edits))](editor,
                                                             pick_instruction(editor, NULL));
}

/* Each function gets one transaction, with a nested one inside that is reverted or accepted. */
static void edit_each_function(struct editor *editor, bool keep)
{
    WALK_FUNCTIONS (function, editor->module) {
        if (LLVMIsDeclaration(function))
            continue;
        editor->function = function;
        instr_sandbox_save(editor->sandbox, function);
        apply_random_edits(editor);
        instr_sandbox_save(editor->sandbox, function);
        apply_random_edits(editor);
        (get_random_index(editor, 2) ? instr_sandbox_accept
                                     : instr_sandbox_revert)(editor->sandbox);
        apply_random_edits(editor);
        (keep ? instr_sandbox_accept : instr_sandbox_revert)(editor->sandbox);
    }
}

static void check_reverts(Module *module, unsigned rounds)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    struct editor editor = {instr_sandbox_new(module),           module, context,
                            LLVMCreateBuilderInContext(context), NULL,   g_rand_new_with_seed(1)};
    g_autofree char *before = module_print(module);
    assert_non_null(strstr(before, "#dbg_"));
    for (unsigned round = 0; round < rounds; round++) {
        if (round % 2) {
            instr_sandbox_save(editor.sandbox, NULL);
            edit_each_function(&editor, true);
            assert_ir_contains(module, "@hook", true);
            instr_sandbox_revert(editor.sandbox);
        } else {
            edit_each_function(&editor, false);
        }
        g_autofree char *after = module_print(module);
        assert_same_text(after, before);
    }
    assert_valid_module(module);
    g_rand_free(editor.random);
    LLVMDisposeBuilder(editor.builder);
    instr_sandbox_free(editor.sandbox);
    module_free(module);
}

static void test_random_edits_revert(void **)
{
    check_reverts(module_compile_csmith(1, 0), 4);
    check_reverts(module_compile_csmith(2, 2), 10);
    check_reverts(module_compile_cxx(2), 10);
}

static const char two_functions[] = "define i32 @f(i1 %c, i32 %x) {\n"
                                    "top:\n"
                                    "  %a = add i32 %x, 1\n"
                                    "  %b = mul i32 %a, %a\n"
                                    "  %dead = sub i32 %a, 7\n"
                                    "  br i1 %c, label %end, label %end\n"
                                    "end:\n"
                                    "  %p = phi i32 [ %a, %top ], [ %a, %top ]\n"
                                    "  ret i32 %p\n"
                                    "}\n"
                                    "define void @g() {\n"
                                    "  %slot = alloca i8\n"
                                    "  ret void\n"
                                    "}\n";

static bool is_phi(LLVMValueRef user, void *)
{
    return LLVMIsAPHINode(user);
}

static void test_accepted_edits_persist(void **)
{
    g_autoptr(Module) module = module_parse(two_functions);
    struct instr_sandbox *sandbox = instr_sandbox_new(module);
    LLVMValueRef f = find_value(module, "f"), b = find_value(module, "b");
    instr_sandbox_save(sandbox, f);
    instr_sandbox_erase(sandbox, find_value(module, "dead"));
    instr_sandbox_replace_uses(f, find_value(module, "a"), b, is_phi, NULL);
    instr_sandbox_replace_uses(f, LLVMConstInt(LLVMTypeOf(b), 1, false), find_value(module, "x"),
                               NULL, NULL);
    LLVMBasicBlockRef tail = instr_sandbox_split_block(b, "tail");
    instr_sandbox_split_edge(LLVMGetBasicBlockTerminator(tail), 1, "edge");
    assert_valid_module(module);
    instr_sandbox_accept(sandbox);
    instr_sandbox_free(sandbox);
    assert_ir_contains(module, "%dead", false);
    assert_ir_contains(module, "add i32 %x, %x", true);
    assert_ir_contains(module, "mul i32 %a, %a", true);
    assert_ir_contains(module, "[ %b, %edge ], [ %b, %tail ]", true);
}

static void test_one_function_reverts_alone(void **)
{
    g_autoptr(Module) module = module_parse(two_functions);
    struct instr_sandbox *sandbox = instr_sandbox_new(module);
    instr_sandbox_save(sandbox, NULL);
    for (const char *const *name = (const char *[]){"dead", "slot", NULL}; *name; name++) {
        instr_sandbox_save(sandbox, instruction_get_function(find_value(module, *name)));
        instr_sandbox_erase(sandbox, find_value(module, *name));
        instr_sandbox_accept(sandbox);
    }
    instr_sandbox_revert_function(sandbox, find_value(module, "f"));
    instr_sandbox_accept(sandbox);
    instr_sandbox_free(sandbox);
    assert_ir_contains(module, "%dead = sub i32 %a, 7", true);
    assert_ir_contains(module, "%slot", false);
}

static void test_given_file_reverts(void **path)
{
    check_reverts(module_read_command_output("'" OPT "' -S '%s'", (char *)*path), 4);
}

/* Given a file of IR with debug information, it checks that instead. */
int main(int argc, char **argv)
{
    const struct CMUnitTest given[] = {cmocka_unit_test_prestate(test_given_file_reverts, argv[1])};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_edits_revert),
        cmocka_unit_test(test_accepted_edits_persist),
        cmocka_unit_test(test_one_function_reverts_alone),
    };
    return argc > 1 ? cmocka_run_group_tests(given, NULL, NULL)
                    : cmocka_run_group_tests(tests, NULL, NULL);
}
