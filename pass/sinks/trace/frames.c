/* Emits what the collector needs to reconstruct the call stack: frame addresses, and a resync
 * record wherever control can arrive other than by a call or a return. */
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/core/plan.h"
#include "pass/core/rewrite.h"
#include "pass/core/round.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/source_locations.h"
#include "pass/sinks/trace/trace.h"
#include "proto/mapping.h"

LLVMValueRef build_frame_address(struct pass *pass)
{
    return build_intrinsic(pass,
                           pass_has_architecture(pass, "x86_64") ? "llvm.addressofreturnaddress"
                                                                 : "llvm.sponentry",
                           pass->ptr);
}

static bool is_exit(LLVMValueRef instruction)
{
    return LLVMIsAReturnInst(instruction) || LLVMIsAResumeInst(instruction);
}

static void begin_function(struct pass *pass, struct function_state *state, const GArray *plan)
{
    unsigned planned[POSITION_COUNT] = {}, exits = 0;
    for (unsigned i = 0; i < plan->len; i++) {
        const struct site *site = &g_array_index(plan, struct site, i);
        planned[site->position] += site->opportunity->scope == SCOPE_FUNCTION && site->is_recorded;
    }
    for (unsigned i = 0; i < state->blocks->len; i++)
        exits += is_exit(function_get_instruction(state, function_get_block(state, i)->last));
    pass->tracer->records_frame =
        pass->tracer->tracks_stacks && planned[PRE] && planned[POST] == exits;
    state->first_traced_site = site_table_count_sites(pass->tracer->table);
}

static void add_resync(struct pass *pass, struct function_state *state, Instr__Role role,
                       LLVMValueRef before)
{
    if (!before || instr_hazard_before(state->hazards, before))
        return;
    Instr__Layout layout = INSTR__LAYOUT__INIT;
    layout.role = role;
    layout.timed = true;
    uint32_t site = site_table_add_site(pass->tracer->table, state->function, (struct source){0},
                                        NULL, &layout, NULL);
    position_builder_before(pass, before);
    call_stub(pass, state, STUB_RESYNC,
              (LLVMValueRef[]){LLVMConstInt(pass->i32, site, false), build_frame_address(pass)});
    state->changed = true;
}

/* The `flags` argument if `instruction` calls libc's clone(); otherwise NULL. */
static LLVMValueRef get_clone_flags(const struct pass *pass, LLVMValueRef instruction)
{
    enum { FLAGS = 2 };
    if (!(is_call_to(instruction, "clone") || is_call_to(instruction, "__clone")) ||
        LLVMGetNumArgOperands(instruction) <= FLAGS)
        return NULL;
    LLVMValueRef flags = LLVMGetOperand(instruction, FLAGS);
    return LLVMTypeOf(flags) == pass->i32 ? flags : NULL;
}

static void instrument_nonlocal_jumps(struct pass *pass, struct function_state *state,
                                      LLVMValueRef instruction)
{
    Instr__Role resync_role =
        pass->tracer->records_frame ? INSTR__ROLE__ROLE_RESYNC : INSTR__ROLE__ROLE_RESYNC_UNTRACED;
    /* On a call, alwaysinline would override the callee's noinline. */
    if (is_call_instruction(instruction))
        LLVMRemoveCallSiteEnumAttribute(instruction, LLVMAttributeFunctionIndex,
                                        get_attribute_kind("alwaysinline"));
    bool switches =
        g_hash_table_contains(pass->tracer->stack_switch_functions, call_get_target(instruction));
    if (switches)
        add_resync(pass, state, INSTR__ROLE__ROLE_SWITCH, instruction);
    /* The frame of a vfork stays open in the child, and its exit serves as a resync record. */
    if (switches || LLVMIsALandingPadInst(instruction) ||
        is_intrinsic_call(instruction, "llvm.eh.sjlj.setjmp") ||
        (is_call_instruction(instruction) &&
         call_get_attribute(instruction, LLVMAttributeFunctionIndex, "returns_twice") &&
         !g_hash_table_contains(pass->tracer->library_frames->calls, instruction)))
        add_resync(pass, state, resync_role, make_insertion_point_after(state, instruction));
    LLVMValueRef after = is_call_to(instruction, "sigaltstack")
                             ? make_insertion_point_after(state, instruction)
                             : NULL;
    if (after && !instr_hazard_before(state->hazards, after)) {
        position_builder_before(pass, after);
        call_stub(pass, state, STUB_REPORT_SIGNAL_STACK, NULL);
        state->changed = true;
    }
}

static enum image_ending get_image_ending(LLVMValueRef instruction)
{
    static const struct {
        const char *name;
        enum image_ending ending;
    } libc_functions[] = {
        {"_exit", IMAGE_ENDING_EXIT},    {"_Exit", IMAGE_ENDING_EXIT},
        {"daemon", IMAGE_ENDING_EXIT},   {"execl", IMAGE_ENDING_EXEC},
        {"execle", IMAGE_ENDING_EXEC},   {"execlp", IMAGE_ENDING_EXEC},
        {"execv", IMAGE_ENDING_EXEC},    {"execve", IMAGE_ENDING_EXEC},
        {"execveat", IMAGE_ENDING_EXEC}, {"execvp", IMAGE_ENDING_EXEC},
        {"execvpe", IMAGE_ENDING_EXEC},  {"fexecve", IMAGE_ENDING_EXEC},
    };
    LLVMValueRef callee = call_get_target(instruction);
    for (size_t i = 0; callee && LLVMIsDeclaration(callee) && i < G_N_ELEMENTS(libc_functions); i++)
        if (g_str_equal(value_get_name(callee), libc_functions[i].name))
            return libc_functions[i].ending;
    return IMAGE_ENDING_NONE;
}

/* Lets the collector tell an exit that runs no destructors from a crash. */
static void announce_ending(struct pass *pass, struct function_state *state,
                            LLVMValueRef instruction)
{
    enum image_ending ending = get_image_ending(instruction);
    LLVMValueRef after = ending ? make_insertion_point_after(state, instruction) : NULL;
    if (!after)
        return;
    position_builder_before(pass, instruction);
    call_stub(pass, state, STUB_ANNOUNCE_ENDING,
              (LLVMValueRef[]){LLVMConstInt(pass->i32, ending, false)});
    position_builder_before(pass, after);
    call_stub(pass, state, STUB_ANNOUNCE_ENDING,
              (LLVMValueRef[]){LLVMConstInt(pass->i32, IMAGE_ENDING_NONE, false)});
    state->changed = true;
}

static void end_function(struct pass *pass, struct function_state *state, const GArray *plan)
{
    LLVMValueRef function = state->function;
    for (unsigned i = 0; !has_attribute(function, "naked") && i < state->instructions->len; i++) {
        LLVMValueRef instruction = function_get_instruction(state, i);
        if (pass->tracer->tracks_stacks)
            instrument_nonlocal_jumps(pass, state, instruction);
        announce_ending(pass, state, instruction);
        LLVMValueRef flags = get_clone_flags(pass, instruction);
        if (flags) {
            position_builder_before(pass, instruction);
            call_stub(pass, state, STUB_PREPARE_CLONE, &flags);
            state->changed = true;
        }
    }
    bound_sibling_chains(pass, state, plan);
    /* If the function were inlined at link time, it would share its caller's frame address. */
    if (site_table_count_sites(pass->tracer->table) > state->first_traced_site &&
        pass->tracer->tracks_stacks) {
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       get_attribute_kind("alwaysinline"));
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                make_attribute(pass, "noinline"));
    }
    state->end_traced_site = site_table_count_sites(pass->tracer->table);
    trace_build_events(pass, state);
}

/* True if the function is an ifunc resolver, which gets no sites. */
static bool rewrite_resolver(struct pass *pass, struct function_state *state)
{
    if (!g_hash_table_contains(pass->tracer->resolvers, state->function))
        return false;
    instr_sandbox_save(pass->sandbox, state->function);
    position_builder_before(pass, get_entry_insertion_point(state));
    call_stub(pass, state, STUB_RESOLVER_ENTER, NULL);
    for (unsigned i = 0; i < state->blocks->len; i++) {
        LLVMValueRef terminator =
            function_get_instruction(state, function_get_block(state, i)->last);
        if (is_exit(terminator)) {
            position_builder_before(pass, get_block_end_point(terminator));
            call_stub(pass, state, STUB_RESOLVER_LEAVE, NULL);
        }
    }
    instr_sandbox_accept(pass->sandbox);
    return state->changed = true;
}

void trace_rewrite_function(struct pass *pass, struct function_state *state)
{
    if (rewrite_resolver(pass, state))
        return;
    /* Even a function with no sites can jump, or switch stacks. */
    round_select_function(pass, state->function);
    instr_sandbox_save(pass->sandbox, state->function);
    function_begin_round(state);
    g_autoptr(GArray) plan = plan_function(pass, state);
    begin_function(pass, state, plan);
    add_library_frames(pass, state, plan);
    rewrite_plan(state, plan);
    for (unsigned i = 0; i < plan->len; i++)
        add_continuations(&g_array_index(plan, struct site, i));
    end_function(pass, state, plan);
    function_end_round(state);
    instr_sandbox_accept(pass->sandbox);
}
