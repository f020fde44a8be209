/* The module's side of the runtime's interface: its descriptor, its table and the stubs. */
#include "pass/config/config.h"
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/core/base_pointers.h"
#include "pass/core/startup.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/source_locations.h"
#include "pass/sinks/trace/trace.h"
#include "proto/abi.h"
#include "proto/records.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Each character of `parameters` is a parameter: m is the module descriptor, p a pointer, i an i32,
 * and w an i64. A final > means that the stub returns an i64. */
static const struct {
    const char *name, *parameters;
} stubs[STUB_COUNT] = {
    [STUB_RECORD_CALL] = {TRACE_PREFIX "record_call", "mip"},
    [STUB_RECORD_WORD] = {TRACE_PREFIX "record_word", "miw"},
    [STUB_RECORD] = {TRACE_PREFIX "record", "mippi"},
    [STUB_BEGIN_GROUP] = {TRACE_PREFIX "begin_group", "miw>"},
    [STUB_EXTEND_GROUP] = {TRACE_PREFIX "extend_group", "miww>"},
    [STUB_END_GROUP] = {TRACE_PREFIX "end_group", "miww>"},
    [STUB_RECORD_STEP] = {TRACE_PREFIX "record_step", "mipwi>"},
    [STUB_LEAVE_GROUP] = {TRACE_PREFIX "leave_group", "w"},
    [STUB_COUNTER] = {TRACE_PREFIX "count", "mi"},
    [STUB_FINISH_COUNT] = {TRACE_PREFIX "finish_count", "mii"},
    [STUB_RESYNC] = {TRACE_PREFIX "resync", "mip"},
    [STUB_KEEP_FRAME] = {TRACE_PREFIX "keep_frame", "pw>"},
    [STUB_RELEASE_FRAME] = {TRACE_PREFIX "release_frame", "w"},
    [STUB_LOAD] = {TRACE_PREFIX "load", "m"},
    [STUB_UNLOAD] = {TRACE_PREFIX "unload", "m"},
    [STUB_RESOLVER_ENTER] = {TRACE_PREFIX "resolver_enter", ""},
    [STUB_RESOLVER_LEAVE] = {TRACE_PREFIX "resolver_leave", ""},
    [STUB_PREPARE_CLONE] = {TRACE_PREFIX "prepare_clone", "i"},
    [STUB_REPORT_SIGNAL_STACK] = {TRACE_PREFIX "report_signal_stack", ""},
    [STUB_ANNOUNCE_ENDING] = {TRACE_PREFIX "announce_ending", "i"},
    [STUB_CHECK_COUNTDOWN] = {TRACE_PREFIX "check_countdown", ""},
};

static void reject_replacements(struct pass *pass, const struct instr_config *config)
{
    for (int i = 0; i < config_count_opportunities(config); i++) {
        for (enum position position = PRE; position < POSITION_COUNT; position++) {
            const struct hook *hook = &config->hooks[i][position];
            if (hook->enabled && hook->replaced)
                log_error(&pass->log,
                          "%s: %s.%s asks for '%s.replace', but a trace only observes; replacing "
                          "a value takes your own hooks (instr-cc --instr-hooks)",
                          config->name, section_names[hook->opportunity->scope][position],
                          hook->opportunity->name,
                          hook->opportunity->arguments[g_bit_nth_lsf(hook->replaced, -1)].name);
        }
    }
}

struct tracer *tracer_new(struct pass *pass)
{
    bool tracks_stacks[POSITION_COUNT] = {};
    const struct instr_registry *registry = NULL;
    for (size_t i = 0; i < pass->options->config_count; i++) {
        const struct instr_config *config = pass->options->configs[i];
        reject_replacements(pass, config);
        if (registry && config->registry && config->registry != registry)
            log_error(&pass->log, "%s: the configs of one trace must use the same registry",
                      config->name);
        registry = registry ? registry : config->registry;
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            tracks_stacks[position] |=
                config->hooks[OP_FUNCTION][position].enabled && !config->count_only;
    }
    /* The device half of an offloaded program has no runtime. */
    if (pass->log.failed || pass_is_gpu_target(pass))
        return NULL;
    if (!(pass_has_architecture(pass, "x86_64-") || pass_has_architecture(pass, "aarch64-")) ||
        !strstr(pass->triple, "linux") || LLVMPointerSize(pass->layout) != sizeof(uint64_t)) {
        log_error(&pass->log,
                  "cannot trace the target %s: the runtime supports Linux on x86-64 and AArch64",
                  pass->triple);
        return NULL;
    }

    struct library_frames *library_frames = library_frames_new(pass);
    struct tracer *tracer = g_new(struct tracer, 1);
    *tracer = (struct tracer){
        .table = site_table_new(pass),
        .resolvers = g_hash_table_new(NULL, NULL),
        .stack_switch_functions = find_stack_switch_functions(pass),
        .recursive_sibling_calls = find_recursive_sibling_calls(pass, library_frames->index),
        .address_slots = g_hash_table_new(NULL, NULL),
        .entry_sites = g_hash_table_new(NULL, NULL),
        .library_frames = library_frames,
        .tracks_stacks =
            (tracks_stacks[PRE] && tracks_stacks[POST]) || library_frames->has_call_site_exits,
        .pending = g_hash_table_new_full(NULL, NULL, NULL, pending_event_free)};
    for (LLVMValueRef ifunc = LLVMGetFirstGlobalIFunc(pass->module); ifunc;
         ifunc = LLVMGetNextGlobalIFunc(ifunc))
        g_hash_table_add(tracer->resolvers, LLVMGetGlobalIFuncResolver(ifunc));
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    site_table_free(tracer->table);
    g_hash_table_unref(tracer->resolvers);
    g_hash_table_unref(tracer->stack_switch_functions);
    g_hash_table_unref(tracer->recursive_sibling_calls);
    g_hash_table_unref(tracer->address_slots);
    g_hash_table_unref(tracer->entry_sites);
    library_frames_free(tracer->library_frames);
    g_hash_table_unref(tracer->pending);
    g_free(tracer);
}

void trace_rewrite(struct pass *pass)
{
    pass->sink = (struct sink){.emit = trace_emit, .emit_base_pointer_site = rewrite_base_pointer};
    rewrite_startup(pass);
    for (enum position position = PRE; position < POSITION_COUNT; position++) {
        for (unsigned i = 0; i < pass->startups[position]->len; i++) {
            use_address_slots(pass, pass->startups[position]->pdata[i]);
            trace_build_events(pass, pass->startups[position]->pdata[i]);
        }
    }
    for (unsigned i = 0; i < pass->function_states->len; i++)
        trace_rewrite_function(pass, pass->function_states->pdata[i]);
}

static LLVMValueRef add_mode_words(struct pass *pass, uint32_t site_count)
{
    return add_private_global(pass, TRACE_PREFIX "modes",
                              LLVMConstNull(LLVMArrayType2(pass->i64, site_count)), false);
}

LLVMValueRef get_mode_word(struct pass *pass, uint32_t site)
{
    if (!pass->tracer->mode_words)
        pass->tracer->mode_words = add_mode_words(pass, 0);
    LLVMValueRef index = LLVMConstInt(pass->i64, site, false);
    return LLVMConstGEP2(pass->i64, pass->tracer->mode_words, &index, 1);
}

/* Replaces the empty array of get_mode_word, now that the number of sites is known. */
static LLVMValueRef define_mode_words(struct pass *pass)
{
    LLVMValueRef words = add_mode_words(pass, site_table_count_sites(pass->tracer->table));
    LLVMReplaceAllUsesWith(pass->tracer->mode_words, words);
    return words;
}

/* Returns a constant struct instr_module. `packed` is the serialized site table or NULL, and
 * `table` its address. */
static LLVMValueRef make_module_descriptor(struct pass *pass, const GByteArray *packed,
                                           LLVMValueRef table)
{
    LLVMValueRef members[] = {
        LLVMConstNull(pass->i32),
        LLVMConstInt(pass->i32, INSTR_ABI_VERSION, false),
        LLVMConstInt(pass->i32, site_table_count_sites(pass->tracer->table), false),
        LLVMConstInt(pass->i32, packed ? packed->len : 0, false),
        LLVMConstInt(pass->i64, packed ? XXH3_64bits(packed->data, packed->len) : 0, false),
        table,
        packed && pass->tracer->mode_words ? define_mode_words(pass) : LLVMConstNull(pass->ptr),
        LLVMConstNull(pass->i64),
        LLVMConstNull(pass->ptr),
    };
    return LLVMConstStructInContext(pass->context, members, G_N_ELEMENTS(members), false);
}

LLVMValueRef get_module_descriptor(struct pass *pass)
{
    if (!pass->tracer->module)
        pass->tracer->module =
            add_private_global(pass, TRACE_PREFIX "module",
                               make_module_descriptor(pass, NULL, LLVMConstNull(pass->ptr)), false);
    return pass->tracer->module;
}

static LLVMValueRef declare_stub(struct pass *pass, enum stub stub)
{
    LLVMTypeRef types[MAX_STUB_PARAMETERS];
    unsigned count = 0;
    for (const char *kind = stubs[stub].parameters; g_ascii_isalpha(*kind); kind++)
        types[count++] = *kind == 'i' ? pass->i32 : *kind == 'w' ? pass->i64 : pass->ptr;
    LLVMTypeRef result =
        strchr(stubs[stub].parameters, '>') ? pass->i64 : LLVMVoidTypeInContext(pass->context);
    LLVMValueRef function =
        declare_function(pass, stubs[stub].name, LLVMFunctionType(result, types, count, false));
    LLVMSetFunctionCallConv(function, LLVMPreserveMostCallConv);
    LLVMSetVisibility(function, LLVMHiddenVisibility);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, make_attribute(pass, "nounwind"));
    return function;
}

LLVMValueRef call_stub(struct pass *pass, const struct function_state *state, enum stub stub,
                       const LLVMValueRef *arguments)
{
    LLVMValueRef *function = &pass->tracer->stubs[stub], values[MAX_STUB_PARAMETERS];
    if (!*function)
        *function = declare_stub(pass, stub);
    unsigned count = 0;
    for (const char *kind = stubs[stub].parameters; g_ascii_isalpha(*kind); kind++)
        values[count++] = *kind == 'm' ? get_module_descriptor(pass) : *arguments++;
    LLVMValueRef call =
        build_call(pass, state, LLVMGlobalGetValueType(*function), *function, values, count);
    LLVMSetInstructionCallConv(call, LLVMPreserveMostCallConv);
    return call;
}

void trace_mark_uninstrumented(struct pass *pass, const struct function_state *state,
                               const char *cause)
{
    g_autofree char *first_line = g_strndup(cause, strcspn(cause, "\n"));
    site_table_mark_uninstrumented(pass->tracer->table, state->function, first_line,
                                   state->first_traced_site, state->end_traced_site);
}

static void add_lifecycle_call(struct pass *pass, enum position position)
{
    const GPtrArray *startups = pass->startups[position];
    struct function_state *state =
        startups->len ? startups->pdata[0] : startup_new(pass, position, TRACE_PREFIX);
    position_builder_before(pass, position == PRE ? get_entry_insertion_point(state)
                                                  : function_get_instruction(state, 0));
    call_stub(pass, state, position == PRE ? STUB_LOAD : STUB_UNLOAD,
              (LLVMValueRef[MAX_STUB_PARAMETERS]){0});
}

static void require_library(void *library, void *data)
{
    struct pass *pass = data;
    g_autofree char *name =
        g_strconcat(INSTR_REQUIRES_PREFIX, library, INSTR_REQUIRES_SUFFIX, NULL);
    if (LLVMGetNamedGlobal(pass->module, name))
        return;
    LLVMValueRef symbol = add_private_global(pass, name, LLVMConstNull(pass->i8), true);
    LLVMSetLinkage(symbol, LLVMWeakAnyLinkage);
    LLVMSetVisibility(symbol, LLVMHiddenVisibility);
}

void trace_finish(struct pass *pass)
{
    for (size_t i = 0; i < pass->options->config_count; i++)
        g_ptr_array_foreach(pass->options->configs[i]->trace_libraries, require_library, pass);
    add_definition_markers(pass);
    if (!pass->log.failed && !pass->options->dry_run)
        require_unwind_tables(pass);
    g_autoptr(GByteArray) packed = site_table_pack(pass->tracer->table);
    if (!packed)
        return;
    if (packed->len > WIRE_MAX_TABLE) {
        log_error(&pass->log,
                  "%s: the site table has %u sites and %u bytes (maximum %d MiB); split the source "
                  "file or add a filter",
                  get_source_path(pass, NULL), site_table_count_sites(pass->tracer->table),
                  packed->len, WIRE_MAX_TABLE >> 20);
        return;
    }
    LLVMValueRef bytes =
        LLVMConstStringInContext2(pass->context, (const char *)packed->data, packed->len, true);
    LLVMValueRef table = add_private_global(pass, TRACE_PREFIX "sites", bytes, true);
    LLVMSetInitializer(get_module_descriptor(pass), make_module_descriptor(pass, packed, table));
    add_lifecycle_call(pass, PRE);
    add_lifecycle_call(pass, POST);
    if (pass->log.failed || pass->options->dry_run)
        return;
    add_global_entries(pass);
    add_function_prefixes(pass, XXH3_64bits(packed->data, packed->len));
}
