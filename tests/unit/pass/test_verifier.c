/* The plugin registry, the sample plugin and the table of targets. */
#include "instr/verifier.h"
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

#define HOOK "declare void @hook_x()\n"
#define CALL_HOOK "  call void @hook_x()\n"

static const char *const hook_prefixes[] = {"other_", "hook_", NULL};

static const char handlers[] =
    HOOK "declare i64 @llvm.readcyclecounter()\n"
         "define void @timer_isr() {\n" CALL_HOOK "  ret void\n}\n"
         "define void @plain() {\n" CALL_HOOK "  ret void\n}\n"
         "define void @timed() {\n"
         "  %t = call i64 @llvm.readcyclecounter()\n" CALL_HOOK "  ret void\n}\n";

static void collect_fault(LLVMValueRef function, const char *report, void *text)
{
    g_string_append_printf(text, "[%s] %s\n", function ? value_get_name(function) : "", report);
}

static char *list_faults(struct instr_verifier *verifier, Module *module,
                         const struct instr_plugin_context *contexts)
{
    GString *text = g_string_new(NULL);
    struct instr_verify_options options = {hook_prefixes, contexts, collect_fault, text};
    bool accepted = instr_verify_module(verifier, module, &options);
    assert_int_equal(accepted, text->len == 0);
    return g_string_free(text, false);
}

static void test_sample_plugin_reports_values(void **)
{
    g_autoptr(Module) module = module_parse(handlers);
    struct instr_verifier *verifier = instr_verifier_new();
    char *error = NULL;
    assert_true(instr_verifier_load(verifier, SAMPLE_PLUGIN, &error));
    g_autofree char *faults = list_faults(verifier, module, NULL);
    assert_string_equal(faults,
                        "[timer_isr] quiet: an interrupt handler must call no hook\n" CALL_HOOK
                        "[timed] quiet: a hook would be counted in the measurement\n"
                        "  %t = call i64 @llvm.readcyclecounter()\n" CALL_HOOK);
    assert_true(instr_verifier_remove(verifier, "quiet"));
    assert_false(instr_verifier_remove(verifier, "quiet"));
    g_autofree char *none = list_faults(verifier, module, NULL);
    assert_string_equal(none, "");
    instr_verifier_free(verifier);
}

static void assert_rejected(bool added, char **error, const char *cause)
{
    assert_false(added);
    assert_non_null(strstr(*error, cause));
    free(*error);
}

static void test_invalid_plugins_are_rejected(void **)
{
    static const struct instr_verifier_plugin newer = {.abi = INSTR_VERIFIER_ABI + 1,
                                                       .name = "newer"},
                                              duplicate = {.abi = INSTR_VERIFIER_ABI,
                                                           .name = "targets"},
                                              nameless = {.abi = INSTR_VERIFIER_ABI};
    struct instr_verifier *verifier = instr_verifier_new();
    char *error;
    assert_rejected(instr_verifier_load(verifier, "absent.so", &error), &error, "./absent.so: ");
    assert_rejected(instr_verifier_add(verifier, &newer, &error), &error, "interface 2");
    assert_rejected(instr_verifier_add(verifier, &duplicate, &error), &error,
                    "already a plugin named 'targets'");
    assert_rejected(instr_verifier_add(verifier, &nameless, &error), &error, "no name");
    instr_verifier_free(verifier);
}

static void expect_signature(const struct instr_check *check)
{
    if (check->is_hook(check, check->function))
        INSTR_CHECK_FAIL(check, (check->function), "expected %s", (const char *)check->context);
}

static void test_plugins_get_context_and_only_valid_ir(void **)
{
    static const struct instr_verifier_plugin plugin = {INSTR_VERIFIER_ABI, "signatures",
                                                        .check_function = expect_signature};
    g_autoptr(Module) module =
        module_parse(HOOK "define i32 @hook_broken() {\n  %a = add i32 %a, 1\n  ret i32 %a\n}\n");
    struct instr_verifier *verifier = instr_verifier_new();
    char *error;
    assert_true(instr_verifier_add(verifier, &plugin, &error));
    g_autofree char *faults =
        list_faults(verifier, module,
                    (struct instr_plugin_context[]){{"x", "no"}, {"signatures", "i64 ()"}, {}});
    assert_true(g_str_has_prefix(faults,
                                 "[hook_x] signatures: expected i64 ()\n  @hook_x: void ()\n"
                                 "[hook_broken] Only PHI nodes may reference their own value"));
    assert_null(strstr(faults, "@hook_broken"));
    assert_false(instr_verify_function(verifier, find_value(module, "hook_broken"), NULL));
    instr_verifier_free(verifier);
}

#define TRIPLE(triple) "target triple = \"" triple "\"\n" HOOK

/* For each instruction of @f, "x" if no code may go before it; and the hooks that are at fault. */
static const struct {
    const char *text, *points, *fault;
} targets[] = {
    {TRIPLE("aarch64-linux-gnu") "declare i64 @llvm.aarch64.ldxr.p0(ptr)\n"
                                 "declare i32 @llvm.aarch64.stxr.p0(i64, ptr)\n"
                                 "define void @f(ptr %p, i1 %c) {\n  br label %retry\n"
                                 "retry:\n  %v = call i64 @llvm.aarch64.ldxr.p0(ptr "
                                 "elementtype(i64) %p)\n"
                                 "  br i1 %c, label %store, label %give_up\n"
                                 "store:\n" CALL_HOOK "  %s = call i32 @llvm.aarch64.stxr.p0(i64 "
                                 "%v, ptr elementtype(i64) %p)\n"
                                 "  br label %retry\n"
                                 "give_up:\n" CALL_HOOK "  br label %retry\n}\n",
     "..xxx...", "between an exclusive load and its store"},
    {TRIPLE(
         "thumbv7-none-eabi") "declare i32 @llvm.arm.ldrex.p0(ptr)\ndeclare void "
                              "@llvm.arm.clrex()\n"
                              "declare i32 @llvm.arm.strex.p0(i32, ptr)\n"
                              "define void @f(ptr %p) {\n  %a = call i32 @llvm.arm.ldrex.p0(ptr "
                              "elementtype(i32) %p)\n"
                              "  %b = call i32 @llvm.arm.strex.p0(i32 1, ptr elementtype(i32) %p)\n"
                              "  %c = call i32 @llvm.arm.ldrex.p0(ptr elementtype(i32) %p)\n  call "
                              "void @llvm.arm.clrex()\n" CALL_HOOK
                              "  %d = call i32 @llvm.arm.strex.p0(i32 1, ptr elementtype(i32) "
                              "%p)\n  ret void\n}\n",
     ".x.....", NULL},
    {TRIPLE("amdgcn-amd-amdpal") "declare void @llvm.amdgcn.init.exec(i64)\n"
                                 "declare void @llvm.amdgcn.cs.chain.p0.i32.i32.i32(ptr, i32, i32, "
                                 "i32, i32, ...)\n"
                                 "define amdgpu_cs void @f(ptr %p) {\n" CALL_HOOK
                                 "  call void @llvm.amdgcn.init.exec(i64 -1)\n"
                                 "  call void (ptr, i32, i32, i32, i32, ...) "
                                 "@llvm.amdgcn.cs.chain.p0.i32.i32.i32"
                                 "(ptr %p, i32 -1, i32 inreg 0, i32 0, i32 0)\n  unreachable\n}\n",
     "xx.x", "before the wave's execution mask is set up"},
    {TRIPLE("amdgcn-amd-amdpal") "define amdgpu_cs_chain_preserve void @f() {\n" CALL_HOOK
                                 "  ret void\n}\n",
     "xx", "in a function whose calling convention allows no calls"},
    {TRIPLE("amdgcn-amd-amdhsa") "define amdgpu_kernel void @f() {\n" CALL_HOOK "  ret void\n}\n",
     "..", NULL},
    {TRIPLE("r600--") "define void @f() {\n" CALL_HOOK "  ret void\n}\n", "xx",
     "on a target that has no calls"},
    {TRIPLE("nvptx64-nvidia-cuda") "declare void @llvm.nvvm.wgmma.fence.sync.aligned()\n"
                                   "declare void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64)\n"
                                   "define void @f() {\n  call void "
                                   "@llvm.nvvm.wgmma.fence.sync.aligned()\n" CALL_HOOK
                                   "  call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 0)\n  "
                                   "ret void\n}\n",
     ".xx.", "while an asynchronous matrix operation is in flight"},
};

static void test_targets_forbid_insertion_points(void **)
{
    struct instr_verifier *verifier = instr_verifier_new();
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autoptr(Module) module = module_parse(targets[i].text);
        struct instr_hazards *hazards = instr_hazards_new(find_value(module, "f"));
        g_autoptr(GString) points = g_string_new(NULL);
        WALK_INSTRUCTIONS (instruction, find_value(module, "f"))
            g_string_append_c(points, instr_hazard_before(hazards, instruction) ? 'x' : '.');
        instr_hazards_free(hazards);
        assert_string_equal(points->str, targets[i].points);
        g_autofree char *faults = list_faults(verifier, module, NULL);
        g_autofree char *expected =
            g_strconcat("[f] targets: a hook is called ", targets[i].fault, "\n" CALL_HOOK, NULL);
        assert_string_equal(faults, targets[i].fault ? expected : "");
    }
    instr_verifier_free(verifier);
}

struct race {
    struct instr_verifier *verifier;
    atomic_bool is_stopped;
    atomic_uint result_counts[2]; /* rejected, accepted */
};

/* Relaxed counters, so that the test itself gives ThreadSanitizer no ordering to rely on. */
static void *verify_until_stopped(void *data)
{
    struct race *race = data;
    g_autoptr(Module) module = module_parse(handlers);
    struct instr_verify_options options = {.hook_prefixes = hook_prefixes};
    while (!atomic_load_explicit(&race->is_stopped, memory_order_relaxed)) {
        bool accepted = instr_verify_module(race->verifier, module, &options);
        atomic_fetch_add_explicit(&race->result_counts[accepted], 1, memory_order_relaxed);
        g_thread_yield();
    }
    return NULL;
}

static void wait_for_results(struct race *race, bool accepted)
{
    unsigned before = atomic_load_explicit(&race->result_counts[accepted], memory_order_relaxed);
    while (atomic_load_explicit(&race->result_counts[accepted], memory_order_relaxed) < before + 5)
        g_usleep(50);
}

static void test_plugins_load_and_unload_during_verification(void **)
{
    struct race race = {.verifier = instr_verifier_new()};
    pthread_t threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, verify_until_stopped, &race), 0);
    for (int round = 0; round < 50; round++) {
        char *error;
        assert_true(instr_verifier_load(race.verifier, SAMPLE_PLUGIN, &error));
        wait_for_results(&race, false);
        assert_true(instr_verifier_remove(race.verifier, "quiet"));
        wait_for_results(&race, true);
    }
    race.is_stopped = true;
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pthread_join(threads[i], NULL);
    instr_verifier_free(race.verifier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sample_plugin_reports_values),
        cmocka_unit_test(test_invalid_plugins_are_rejected),
        cmocka_unit_test(test_plugins_get_context_and_only_valid_ir),
        cmocka_unit_test(test_targets_forbid_insertion_points),
        cmocka_unit_test(test_plugins_load_and_unload_during_verification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
