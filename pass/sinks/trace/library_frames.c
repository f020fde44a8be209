/* A library function has no code of ours, so its callers record its entry and exit:
 *
 *     if (!&__instr_defined.read) record(entry of read, frame - 8);
 *     result = read(...);
 *     if (!&__instr_defined.read) record(exit of read, frame - 8);
 *
 * Frame addresses are 16 bytes apart, so this one lies between the caller's and that of any
 * callback or signal handler. An exception or a jump skips the exit, and the collector infers it as
 * for any other call.
 *
 * Only the linker knows whether `read` is the program's own, and so records its calls itself. A
 * module that defines it also defines the marker, to which callers have a weak reference. */
#include "pass/sinks/trace/library_frames.h"

#include "common/demangle/function_match.h"
#include "pass/config/config.h"
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/core/round.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/sinks/trace/library_functions.h"
#include "pass/sinks/trace/trace.h"

#include <llvm-c/DebugInfo.h>

enum { FRAME_DEPTH = 8, X86_64_FUTEX = 202, AARCH64_FUTEX = 98 };

struct library_frames *library_frames_new(const struct pass *pass)
{
    struct library_frames *frames = g_new(struct library_frames, 1);
    *frames = (struct library_frames){.index = index_library_functions(),
                                      .patterns = g_ptr_array_new(),
                                      .names = g_hash_table_new(NULL, NULL),
                                      .calls = g_hash_table_new(NULL, NULL)};
    const struct instr_options *options = pass->options;
    /* A preset does not undo the user's choice. */
    bool is_declined = false;
    for (size_t i = 0; i < options->config_count; i++)
        is_declined |=
            !options->configs[i]->library_calls && !config_get_preset_file(options->configs[i]);
    for (size_t i = 0; i < options->config_count; i++) {
        const struct instr_config *config = options->configs[i];
        g_ptr_array_extend(frames->patterns, config->library_functions, NULL, NULL);
        if (is_declined || !config->library_calls || config->count_only)
            continue;
        frames->has_builtin_functions |= config->hooks[OP_FUNCTION][PRE].enabled;
        /* With trace_libraries, the `call` sites only attribute allocations to lines. */
        if (config->trace_libraries->len)
            continue;
        const struct hook *hooks = config->hooks[OP_CALL];
        frames->has_call_sites |= hooks[PRE].enabled || hooks[POST].enabled;
        frames->has_call_site_exits |= hooks[PRE].enabled && hooks[POST].enabled;
    }
    return frames;
}

void library_frames_free(struct library_frames *frames)
{
    g_hash_table_unref(frames->index);
    g_ptr_array_unref(frames->patterns);
    g_hash_table_unref(frames->names);
    g_hash_table_unref(frames->calls);
    g_free(frames);
}

static bool matches_any_pattern(const struct library_frames *frames, const char *symbol)
{
    for (unsigned i = 0; i < frames->patterns->len; i++)
        if (match_function(frames->patterns->pdata[i], symbol, NULL))
            return true;
    return false;
}

/* The name of the frames of `function`, if the configs choose them. */
static const char *get_display_name(const struct library_frames *frames, LLVMValueRef function)
{
    const char *symbol = get_symbol_name(function);
    const char *name = find_library_function(frames->index, symbol);
    return name ? name : symbol;
}

/* The name of the frames of `callee`, or NULL unless the table or a pattern selects it. */
static const char *find_selected_name(struct library_frames *frames, LLVMValueRef callee)
{
    void *cached;
    if (g_hash_table_lookup_extended(frames->names, callee, NULL, &cached))
        return cached;
    const char *name = get_display_name(frames, callee);
    bool is_selected =
        (frames->has_builtin_functions && find_library_function(frames->index, name)) ||
        matches_any_pattern(frames, name) || matches_any_pattern(frames, get_symbol_name(callee));
    g_hash_table_insert(frames->names, callee, is_selected ? (void *)name : NULL);
    return is_selected ? name : NULL;
}

static bool is_defined_elsewhere(LLVMValueRef global)
{
    return LLVMIsDeclaration(global) || LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage;
}

static bool is_vfork_call(LLVMValueRef instruction)
{
    return is_call_to(instruction, "vfork") &&
           LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMIntegerTypeKind;
}

/* libc has no wrapper of futex, so locks and C++'s atomic waits call syscall(). */
static bool is_futex_call(const struct pass *pass, LLVMValueRef call)
{
    return is_call_to(call, "syscall") && LLVMGetNumArgOperands(call) &&
           is_integer_constant(LLVMGetOperand(call, 0)) &&
           shim_get_low_bits(LLVMGetOperand(call, 0)) ==
               (pass_has_architecture(pass, "x86_64") ? X86_64_FUTEX : AARCH64_FUTEX);
}

/* Whether `instruction` calls a function of another module, which returns once and on this stack.
 */
static bool can_have_frame(const struct pass *pass, const struct function_state *state,
                           LLVMValueRef instruction)
{
    LLVMValueRef callee = call_get_target(instruction);
    if (!callee || !is_defined_elsewhere(callee) || LLVMGetIntrinsicID(callee) ||
        g_str_has_prefix(value_get_name(callee), "instr_") || /* of instr.h */
        !is_instrumentable_call(instruction) || is_final_call(instruction) ||
        has_metadata(instruction, "nosanitize") ||
        g_hash_table_contains(pass->tracer->stack_switch_functions, callee) ||
        call_get_attribute(instruction, LLVMAttributeFunctionIndex, "noreturn"))
        return false;
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    return (is_vfork_call(instruction) ||
            !call_get_attribute(instruction, LLVMAttributeFunctionIndex, "returns_twice")) &&
           !instr_hazard_before(state->hazards, instruction) &&
           !(next && instr_hazard_before(state->hazards, next));
}

/* The caller frees the result. */
static char *format_marker_name(LLVMValueRef global)
{
    /* After @, the assembler would expect a symbol version. */
    return g_strdelimit(g_strconcat(TRACE_PREFIX "defined.", get_symbol_name(global), NULL), "@",
                        '.');
}

static LLVMValueRef declare_marker(struct pass *pass, LLVMValueRef global)
{
    g_autofree char *name = format_marker_name(global);
    LLVMValueRef marker = LLVMGetNamedGlobal(pass->module, name);
    if (!marker) {
        marker = LLVMAddGlobal(pass->module, pass->i8, name);
        LLVMSetLinkage(marker, LLVMExternalWeakLinkage);
    }
    return marker;
}

/* The line of `call` in the function that contains it, even if it was inlined from a header. */
static struct source get_call_source(struct pass *pass, LLVMValueRef call)
{
    LLVMMetadataRef location = LLVMInstructionGetDebugLoc(call);
    if (!location)
        return (struct source){};
    while (LLVMDILocationGetInlinedAt(location))
        location = LLVMDILocationGetInlinedAt(location);
    return (struct source){.file = get_source_path(pass, LLVMDILocationGetScope(location)),
                           .line = LLVMDILocationGetLine(location)};
}

static void add_event(struct pass *pass, struct function_state *state, LLVMValueRef call,
                      const char *name, enum position position, unsigned frame_depth)
{
    Instr__Layout layout = INSTR__LAYOUT__INIT;
    layout.opportunity = (char *)round_get_opportunities(pass)[OP_FUNCTION].name;
    layout.post = position == POST;
    layout.role = position == PRE ? INSTR__ROLE__ROLE_ENTER : INSTR__ROLE__ROLE_EXIT;
    layout.timed = true;
    position_builder_before(pass, position == PRE ? call : make_insertion_point_after(state, call));
    struct pending_event pending = {
        .placeholder = build_placeholder(pass),
        .site = site_table_add_library_site(pass->tracer->table, name, get_call_source(pass, call),
                                            &layout),
        .timed = true,
        .has_mode = true,
        .is_entry = position == PRE,
        .values = g_ptr_array_new(),
        .library = {declare_marker(pass, call_get_target(call)),
                    position == POST && is_vfork_call(call) ? call : NULL, frame_depth}};
    g_hash_table_insert(pass->tracer->pending, pending.placeholder,
                        g_memdup2(&pending, sizeof pending));
}

/* The set of the instructions that have a recorded `call` site. The caller frees it. */
static GHashTable *collect_call_sites(const struct pass *pass, const GArray *plan)
{
    GHashTable *calls = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; pass->tracer->library_frames->has_call_sites && i < plan->len; i++) {
        const struct site *site = &g_array_index(plan, struct site, i);
        if (site->opportunity == &round_get_opportunities(pass)[OP_CALL] && site->is_recorded &&
            !site->config->trace_libraries->len)
            g_hash_table_add(calls, site->instruction);
    }
    return calls;
}

/* The name of the frame of `call`, or NULL if it gets none. */
static const char *choose_frame_name(struct pass *pass, LLVMValueRef call, bool has_call_site)
{
    struct library_frames *frames = pass->tracer->library_frames;
    if (!pass->tracer->records_frame && !has_call_site)
        return NULL;
    if (frames->has_builtin_functions && is_futex_call(pass, call))
        return "futex";
    return has_call_site ? get_display_name(frames, call_get_target(call))
                         : find_selected_name(frames, call_get_target(call));
}

void add_library_frames(struct pass *pass, struct function_state *state, const GArray *plan)
{
    if (!pass->tracer->tracks_stacks || !state->has_call)
        return;
    g_autoptr(GHashTable) call_sites = collect_call_sites(pass, plan);
    /* The child of a vfork runs inside that frame, so its own library calls must lie deeper. */
    bool has_vfork = false;
    for (unsigned i = 0; i < state->instructions->len; i++)
        has_vfork |= is_vfork_call(function_get_instruction(state, i));
    for (unsigned i = 0; i < state->instructions->len; i++) {
        LLVMValueRef call = function_get_instruction(state, i);
        const char *name =
            call_get_target(call)
                ? choose_frame_name(pass, call, g_hash_table_contains(call_sites, call))
                : NULL;
        if (!name || !can_have_frame(pass, state, call))
            continue;
        unsigned frame_depth = has_vfork && !is_vfork_call(call) ? 2 * FRAME_DEPTH : FRAME_DEPTH;
        add_event(pass, state, call, name, PRE, frame_depth);
        add_event(pass, state, call, name, POST, frame_depth);
        g_hash_table_add(pass->tracer->library_frames->calls, call);
        state->changed = true;
    }
}

static void add_definition_marker(struct pass *pass, LLVMValueRef global)
{
    struct library_frames *frames = pass->tracer->library_frames;
    if (is_defined_elsewhere(global) || is_local_symbol(global) ||
        !(frames->has_call_sites || find_selected_name(frames, global) ||
          find_library_function(frames->index, get_symbol_name(global))))
        return;
    LLVMValueRef marker = declare_marker(pass, global);
    LLVMSetInitializer(marker, LLVMConstNull(pass->i8));
    LLVMSetGlobalConstant(marker, true);
    LLVMSetLinkage(marker, LLVMWeakAnyLinkage);
    LLVMSetVisibility(marker, LLVMGetVisibility(global));
}

void add_definition_markers(struct pass *pass)
{
    if (!pass->tracer->tracks_stacks)
        return;
    for (unsigned i = 0; i < pass->function_states->len; i++)
        add_definition_marker(
            pass, ((const struct function_state *)pass->function_states->pdata[i])->function);
    for (LLVMValueRef alias = LLVMGetFirstGlobalAlias(pass->module); alias;
         alias = LLVMGetNextGlobalAlias(alias))
        if (LLVMIsAFunction(LLVMAliasGetAliasee(alias)))
            add_definition_marker(pass, alias);
}
