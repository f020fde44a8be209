/* The GEP view against LLVM's constant folder, and the walk to base objects. */
#include "instr/gep.h"
#include "support.h"

#include <llvm-c/Transforms/PassBuilder.h>

static LLVMTypeRef generate_type(LLVMContextRef context, GRand *random, int depth)
{
    static const unsigned widths[] = {1, 8, 16, 24, 32, 64, 128};
    unsigned count = g_rand_int_range(random, 1, 6);
    LLVMTypeRef fields[5];
    switch (g_rand_int_range(random, depth > 2 ? 4 : 0, depth ? 7 : 4)) {
    case 0:
        return LLVMX86FP80TypeInContext(context);
    case 1:
        return LLVMPointerTypeInContext(context, count % 2);
    case 2:
        return LLVMIntTypeInContext(context,
                                    widths[g_rand_int_range(random, 0, G_N_ELEMENTS(widths))]);
    case 3:
        return LLVMVectorType(LLVMIntTypeInContext(context, 8 * count), count);
    case 4:
        return LLVMArrayType2(generate_type(context, random, depth - 1), count);
    default:
        for (unsigned i = 0; i < count; i++)
            fields[i] = generate_type(context, random, depth - 1);
        return LLVMStructTypeInContext(context, fields, count, g_rand_boolean(random));
    }
}

/* Fills in indices that lead some way into `type`, and returns the type that they reach. */
static LLVMTypeRef generate_indices(GRand *random, LLVMTypeRef type, struct instr_gep_parts *parts)
{
    LLVMContextRef context = LLVMGetTypeContext(type);
    for (bool first = true; first || g_rand_int_range(random, 0, 8); first = false) {
        LLVMTypeKind kind = LLVMGetTypeKind(type);
        LLVMTypeRef integer = LLVMIntTypeInContext(context, 8 << g_rand_int_range(random, 0, 5));
        LLVMValueRef index = LLVMConstInt(integer, (int64_t)(int32_t)g_rand_int(random), true);
        if (!first && kind == LLVMStructTypeKind) {
            unsigned field = g_rand_int(random) % LLVMCountStructElementTypes(type);
            index = LLVMConstInt(LLVMInt32TypeInContext(context), field, false);
            type = LLVMStructGetTypeAtIndex(type, field);
        } else if (!first && (kind == LLVMArrayTypeKind || kind == LLVMVectorTypeKind)) {
            type = LLVMGetElementType(type);
        } else if (!first) {
            break;
        }
        parts->indices[parts->index_count++] = index;
    }
    return type;
}

/* Each function returns the address that a GEP on null gives, which LLVM then folds. */
static void test_offsets_equal_llvms_folding(void **)
{
    enum { COUNT = 3000 };
    g_autoptr(Module) module = module_parse("target datalayout = \"e-p1:32:32-i64:64-f80:128\"");
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t offsets[COUNT] = {};
    for (unsigned i = 0; i < COUNT; i++) {
        LLVMTypeRef pointer = LLVMPointerTypeInContext(context, i % 2);
        LLVMTypeRef address = LLVMIntTypeInContext(context, i % 2 ? 32 : 64);
        LLVMValueRef function =
            LLVMAddFunction(module, "f", LLVMFunctionType(address, &pointer, 1, false));
        LLVMBasicBlockRef block = LLVMAppendBasicBlockInContext(context, function, "");
        LLVMValueRef indices[8];
        struct instr_gep_parts parts = {generate_type(context, random, 4),
                                        LLVMGetParam(function, 0), .indices = indices};
        LLVMTypeRef reached = generate_indices(random, parts.source_type, &parts);
        LLVMValueRef gep = instr_gep_create_at_end(&parts, block);
        assert_ptr_equal(instr_gep_result_element_type(gep), reached);
        assert_true(instr_gep_accumulate_offset(LLVMGetModuleDataLayout(module), gep, &offsets[i]));
        LLVMSetOperand(gep, INSTR_GEP_POINTER_OPERAND, LLVMConstNull(pointer));
        LLVMPositionBuilderAtEnd(builder, block);
        LLVMBuildRet(builder, LLVMBuildPtrToInt(builder, gep, address, ""));
    }
    LLVMDisposeBuilder(builder);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    assert_null(LLVMRunPasses(module, "instsimplify", NULL, options));
    LLVMDisposePassBuilderOptions(options);
    unsigned i = 0;
    WALK_FUNCTIONS (function, module) {
        LLVMValueRef folded =
            LLVMGetOperand(LLVMGetLastInstruction(LLVMGetFirstBasicBlock(function)), 0);
        assert_non_null(LLVMIsAConstantInt(folded));
        assert_int_equal(offsets[i++], LLVMConstIntGetSExtValue(folded));
    }
    assert_int_equal(i, COUNT);
}

static const char geps[] = "@g = global [4 x i32] zeroinitializer\n"
                           "define void @f(ptr %p, <2 x ptr addrspace(3)> %ps, i64 %n) {\n"
                           "  %bare = getelementptr i8, ptr %p\n"
                           "  %nuw = getelementptr nuw i32, ptr %p, i64 %n\n"
                           "  %same = getelementptr inbounds {i8, i32}, <2 x ptr addrspace(3)> "
                           "%ps, i32 2, <2 x i32> <i32 1, i32 1>\n"
                           "  %apart = getelementptr nusw i16, ptr %p, <2 x i64> <i64 1, i64 -3>\n"
                           "  %scaled = getelementptr <vscale x 4 x i32>, ptr %p, i64 1\n"
                           "  %within = getelementptr <vscale x 4 x i32>, ptr %p, i64 0, i64 2\n"
                           "  ret void\n"
                           "}\n";

static void test_view_reads_each_part(void **)
{
    g_autoptr(Module) module = module_parse(geps);
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
    LLVMValueRef nuw = find_value(module, "nuw"), same = find_value(module, "same"),
                 apart = find_value(module, "apart");
    assert_false(instr_gep_has_indices(find_value(module, "bare")));
    assert_ptr_equal(instr_gep_index(nuw, 0), find_value(module, "n"));
    assert_true(instr_gep_has_nuw(nuw) && !instr_gep_has_nusw(nuw) &&
                !instr_gep_has_constant_indices(nuw));
    assert_true(instr_gep_is_inbounds(same) && instr_gep_has_nusw(same) &&
                !instr_gep_has_nuw(same));
    assert_true(instr_gep_has_constant_indices(apart) && !instr_gep_is_inbounds(apart));
    assert_int_equal(instr_gep_address_space(same), 3);
    assert_int_equal(instr_gep_offset_alignment(layout, nuw), 4);

    int64_t offset = 100;
    assert_false(instr_gep_accumulate_offset(layout, nuw, &offset));
    assert_false(instr_gep_accumulate_offset(layout, apart, &offset));
    assert_false(instr_gep_accumulate_offset(layout, find_value(module, "scaled"), &offset));
    assert_true(instr_gep_accumulate_offset(layout, find_value(module, "within"), &offset));
    assert_true(instr_gep_accumulate_offset(layout, same, &offset));
    assert_true(instr_gep_accumulate_lane_offset(layout, apart, 1, &offset));
    assert_int_equal(offset, 100 + 8 + 20 - 6);
}

static void test_creation_folds_constants(void **)
{
    g_autoptr(Module) module = module_parse(geps);
    LLVMValueRef nuw = find_value(module, "nuw"),
                 index = LLVMConstInt(LLVMTypeOf(find_value(module, "n")), 3, false);
    struct instr_gep_parts parts = {instr_gep_source_type(nuw),
                                    LLVMGetNamedGlobal(module, "g"),
                                    &index,
                                    1,
                                    LLVMGEPFlagInBounds,
                                    "made"};
    LLVMValueRef folded = instr_gep_create_before(&parts, nuw);
    assert_true(LLVMIsConstant(folded) && instr_is_gep(folded) && instr_gep_is_inbounds(folded));
    assert_ir_contains(module, "%made", false);
    parts.pointer = find_value(module, "p");
    assert_ptr_equal(LLVMGetNextInstruction(instr_gep_create_before(&parts, nuw)), nuw);

    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    LLVMPositionBuilderBefore(builder, nuw);
    assert_int_equal(LLVMConstIntGetSExtValue(instr_gep_build_offset(builder, layout, folded)), 12);
    instr_gep_build_offset(builder, layout, nuw);
    LLVMDisposeBuilder(builder);
    assert_ir_contains(module, "getelementptr i32, ptr null, i64 %n", true);
    assert_valid_module(module);
}

static void test_walk_finds_objects(void **)
{
    g_autoptr(Module) module =
        module_parse("@g = global [4 x i32] zeroinitializer\n"
                     "@alias = alias i32, getelementptr (i8, ptr @g, i64 4)\n"
                     "@t = thread_local global i32 0\n"
                     "declare noalias ptr @malloc(i64)\n"
                     "declare ptr @pass(i32, ptr returned)\n"
                     "declare ptr @llvm.threadlocal.address.p0(ptr)\n"
                     "define void @f(ptr %p, i1 %c) {\n"
                     "top:\n"
                     "  %slot = alloca [8 x i64]\n"
                     "  %a = getelementptr i64, ptr %slot, i64 2\n"
                     "  %b = getelementptr i8, ptr %slot, i64 16\n"
                     "  %alike = select i1 %c, ptr %a, ptr %b\n"
                     "  %unlike = select i1 %c, ptr %a, ptr %slot\n"
                     "  %two = select i1 %c, ptr %a, ptr %p\n"
                     "  %past = getelementptr i8, ptr %two, i64 3\n"
                     "  %cast = addrspacecast ptr @alias to ptr addrspace(1)\n"
                     "  %new = call ptr @malloc(i64 8)\n"
                     "  %passed = call ptr @pass(i32 0, ptr %new)\n"
                     "  %mine = call ptr @llvm.threadlocal.address.p0(ptr @t)\n"
                     "  br label %loop\n"
                     "loop:\n"
                     "  %at = phi ptr [ %p, %top ], [ %next, %loop ]\n"
                     "  %next = getelementptr i8, ptr %at, i64 1\n"
                     "  br label %loop\n"
                     "nowhere:\n"
                     "  %self = getelementptr i8, ptr %self, i64 1\n"
                     "  ret void\n"
                     "}\n");
    static const char *const expected[][2] = {
        {"alike", "stack slot+16"}, {"unlike", "stack slot+?"}, {"past", "unknown two+3"},
        {"cast", "global g+4"},     {"passed", "heap new+0"},   {"mine", "thread_local t+0"},
        {"next", "argument p+?"},   {"at", "argument p+?"},     {"self", "unknown self+0"},
    };
    struct instr_bases *bases = instr_bases_new(module);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        struct instr_base base = instr_base_of(bases, find_value(module, expected[i][0]));
        g_autofree char *offset = g_strdup_printf("%d", (int)base.offset);
        g_autofree char *text =
            g_strdup_printf("%s %s+%s", instr_base_kind_name(base.kind),
                            value_get_name(base.object), base.has_offset ? offset : "?");
        assert_string_equal(text, expected[i][1]);
    }
    instr_bases_free(bases);
}

/* A walk that recursed, or started afresh each time, would not finish this. */
static void test_walk_has_no_depth_limit(void **)
{
    g_autoptr(GString) text = g_string_new("define void @f(i1 %c, ptr %s0) {\n");
    for (unsigned i = 0; i < 50000; i++)
        g_string_append_printf(text,
                               "%%g%u = getelementptr i8, ptr %%s%u, i64 1\n"
                               "%%s%u = select i1 %%c, ptr %%g%u, ptr %%s%u\n",
                               i, i, i + 1, i, i);
    g_autoptr(Module) module = module_parse(g_string_append(text, "ret void\n}")->str);
    struct instr_bases *bases = instr_bases_new(module);
    LLVMValueRef object = find_value(module, "s0");
    for (LLVMValueRef pointer = find_value(module, "s50000"); pointer;
         pointer = LLVMGetPreviousInstruction(pointer))
        assert_ptr_equal(instr_base_of(bases, pointer).object, object);
    instr_bases_free(bases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_offsets_equal_llvms_folding),
        cmocka_unit_test(test_view_reads_each_part),
        cmocka_unit_test(test_creation_folds_constants),
        cmocka_unit_test(test_walk_finds_objects),
        cmocka_unit_test(test_walk_has_no_depth_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
