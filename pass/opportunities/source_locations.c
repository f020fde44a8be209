/* The source file and line of a site. */
#include "pass/opportunities/source_locations.h"

#include "common/normalize_path.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"

#include <llvm-c/DebugInfo.h>

static LLVMMetadataRef get_compile_unit_file(LLVMModuleRef module)
{
    static const char units[] = "llvm.dbg.cu";
    if (LLVMGetNamedMetadataNumOperands(module, units) != 1)
        return NULL;
    LLVMValueRef unit;
    LLVMGetNamedMetadataOperands(module, units, &unit);
    return LLVMDIScopeGetFile(LLVMValueAsMetadata(unit));
}

static const char *get_source_file_name(const struct pass *pass)
{
    return LLVMGetSourceFileName(pass->module, &(size_t){0});
}

static char *resolve_file_path(const struct pass *pass, LLVMMetadataRef file)
{
    file = file ? file : get_compile_unit_file(pass->module);
    if (!file)
        return g_strdup(get_source_file_name(pass));
    unsigned length;
    const char *text = LLVMDIFileGetFilename(file, &length);
    g_autofree char *name = g_strndup(length ? text : "", length);
    text = LLVMDIFileGetDirectory(file, &length);
    g_autofree char *directory = g_strndup(length ? text : "", length);
    if (g_path_is_absolute(name) || g_path_is_absolute(directory))
        return normalize_path(name, g_path_is_absolute(directory) ? directory : "/");
    return g_build_filename(directory, name, NULL);
}

const char *get_source_path(struct pass *pass, LLVMMetadataRef scope)
{
    LLVMMetadataRef file = scope ? LLVMDIScopeGetFile(scope) : NULL;
    char *path = g_hash_table_lookup(pass->source_paths, file);
    if (!path)
        g_hash_table_insert(pass->source_paths, file, path = resolve_file_path(pass, file));
    return path;
}

const char *get_unit_name(struct pass *pass)
{
    /* -ffile-prefix-map reaches the compile unit's file, but not the module's name. */
    return g_path_is_absolute(get_source_file_name(pass)) ? get_source_path(pass, NULL)
                                                          : get_source_file_name(pass);
}

struct source subprogram_get_source(struct pass *pass, LLVMMetadataRef subprogram)
{
    return (struct source){get_source_path(pass, subprogram),
                           subprogram ? LLVMDISubprogramGetLine(subprogram) : 0, NULL};
}

static LLVMMetadataRef get_location_with_line(LLVMValueRef instruction)
{
    LLVMMetadataRef location =
        LLVMIsAInstruction(instruction) ? LLVMInstructionGetDebugLoc(instruction) : NULL;
    return location && LLVMDILocationGetLine(location) ? location : NULL;
}

static LLVMMetadataRef site_get_location(const struct site *site)
{
    if (site->opportunity->scope != SCOPE_BLOCK || site->position == POST) {
        LLVMValueRef instruction = site->instruction ? site->instruction : site->subject;
        return LLVMIsAInstruction(instruction) ? LLVMInstructionGetDebugLoc(instruction) : NULL;
    }
    const struct block_range *range = function_get_block(site->function_state, site->ordinal);
    LLVMMetadataRef location = NULL;
    for (unsigned i = range->first; !location && i <= range->last; i++)
        location = get_location_with_line(function_get_instruction(site->function_state, i));
    return location;
}

/* The DIFile of `global`; NULL without debug information. */
static LLVMMetadataRef get_global_file(const struct pass *pass, LLVMValueRef global)
{
    unsigned kind = LLVMGetMDKindIDInContext(pass->context, "dbg", strlen("dbg"));
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(global, &count);
    LLVMMetadataRef file = NULL;
    for (unsigned i = 0; !file && i < count; i++)
        if (LLVMValueMetadataEntriesGetKind(entries, i) == kind)
            file = LLVMDIVariableGetFile(LLVMDIGlobalVariableExpressionGetVariable(
                LLVMValueMetadataEntriesGetMetadata(entries, i)));
    LLVMDisposeValueMetadataEntries(entries);
    return file;
}

struct source site_get_source(const struct site *site)
{
    struct pass *pass = site->pass;
    if (site->opportunity->scope == SCOPE_GLOBAL)
        return (struct source){get_source_path(pass, get_global_file(pass, site->subject)),
                               LLVMGetDebugLocLine(site->subject), NULL};
    LLVMMetadataRef location = site_get_location(site);
    if (location)
        return (struct source){get_source_path(pass, LLVMDILocationGetScope(location)),
                               LLVMDILocationGetLine(location), location};
    struct source source =
        subprogram_get_source(pass, LLVMGetSubprogram(site->function_state->function));
    source.line = site->opportunity->scope == SCOPE_FUNCTION ? source.line : 0;
    return source;
}

static bool is_same_line(LLVMMetadataRef a, LLVMMetadataRef b)
{
    return LLVMDILocationGetLine(a) == LLVMDILocationGetLine(b) &&
           LLVMDILocationGetScope(a) == LLVMDILocationGetScope(b) &&
           LLVMDILocationGetInlinedAt(a) == LLVMDILocationGetInlinedAt(b);
}

/* `willreturn` does not exempt a call, because the optimizer infers it for functions that crash. */
static bool can_fail_to_return(LLVMValueRef instruction)
{
    return is_call_instruction(instruction) && !LLVMIsAIntrinsicInst(instruction);
}

static bool is_tail_call(LLVMValueRef call)
{
    if (!LLVMIsACallInst(call) || !LLVMIsTailCall(call))
        return false;
    LLVMValueRef next = LLVMGetNextInstruction(call);
    while (LLVMIsABitCastInst(next) || is_intrinsic_call(next, "llvm.lifetime.end"))
        next = LLVMGetNextInstruction(next);
    return LLVMIsAReturnInst(next);
}

static bool is_on_other_line(LLVMValueRef instruction, LLVMValueRef call)
{
    LLVMMetadataRef location = get_location_with_line(instruction);
    LLVMMetadataRef call_location = get_location_with_line(call);
    return location && !(call_location && is_same_line(location, call_location));
}

unsigned find_segment_end(const struct function_state *state, const struct block_range *block,
                          unsigned first, unsigned *next)
{
    LLVMValueRef call = NULL;
    for (unsigned i = first; i <= block->last; i++) {
        LLVMValueRef instruction = function_get_instruction(state, i);
        if (call && is_on_other_line(instruction, call) &&
            !instr_hazard_before(state->hazards, instruction))
            return *next = i;
        if (!can_fail_to_return(instruction))
            continue;
        call = instruction;
        /* A counter would prevent the tail call, and the return's line has no machine code. */
        if (is_tail_call(call)) {
            *next = block->last + 1;
            return i + 1;
        }
    }
    return *next = block->last + 1;
}

bool site_is_segmented(const struct site *site)
{
    return site->opportunity->scope == SCOPE_BLOCK && site->position == PRE && !site->is_recorded;
}

GPtrArray *list_line_locations(const struct function_state *state, unsigned first, unsigned end,
                               LLVMMetadataRef previous)
{
    GPtrArray *locations = g_ptr_array_new();
    for (unsigned i = first; i < end; i++) {
        LLVMMetadataRef location = get_location_with_line(function_get_instruction(state, i));
        if (location && !(previous && is_same_line(location, previous)))
            g_ptr_array_add(locations, previous = location);
    }
    return locations;
}

GPtrArray *site_list_other_locations(const struct site *site)
{
    if (site->opportunity->scope != SCOPE_BLOCK)
        return NULL;
    const struct block_range *block = function_get_block(site->function_state, site->ordinal);
    unsigned next, end = block->last + 1;
    if (site_is_segmented(site))
        end = find_segment_end(site->function_state, block, block->first, &next);
    return list_line_locations(site->function_state, block->first, end, site_get_location(site));
}
