#include "pass/sinks/trace/function_scopes.h"

#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/source_locations.h"

#include <llvm-c/DebugInfo.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

struct function_scopes {
    struct pass *pass;
    uint64_t unit_seed;
    GHashTable *by_path;       /* a result of get_source_path() to its hash */
    GHashTable *by_subprogram; /* of the module's definitions */
};

/* Symbolic links are resolved, so that all paths to one header give one hash. */
static uint64_t hash_path(struct function_scopes *scopes, const char *path)
{
    uint64_t hash = (uintptr_t)g_hash_table_lookup(scopes->by_path, path);
    if (!hash) {
        g_autofree char *resolved = g_path_is_absolute(path) ? realpath(path, NULL) : NULL;
        const char *text = resolved ? resolved : path;
        hash = XXH3_64bits(text, strlen(text));
        g_hash_table_insert(scopes->by_path, (void *)path, (void *)hash);
    }
    return hash;
}

/* -ffile-prefix-map, or IR without lines, can leave two source files with only the same base name.
 * A strong symbol is unique in a program, so the module's first one tells them apart. Returns 0 if
 * the path has a directory. */
static uint64_t compute_unit_seed(struct pass *pass)
{
    g_autofree char *directory = g_path_get_dirname(get_source_path(pass, NULL));
    if (!g_str_equal(directory, "."))
        return 0;
    const char *first = NULL;
    for (LLVMValueRef function = LLVMGetFirstFunction(pass->module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage &&
            (!first || strcmp(value_get_name(function), first) < 0))
            first = value_get_name(function);
    return first ? XXH3_64bits(first, strlen(first)) : 0;
}

static bool is_in_main_file(struct pass *pass, LLVMMetadataRef subprogram)
{
    return g_str_equal(get_source_path(pass, subprogram), get_source_path(pass, NULL));
}

static uint64_t get_local_scope(struct function_scopes *scopes, LLVMMetadataRef subprogram)
{
    uint64_t hash = hash_path(scopes, get_source_path(scopes->pass, subprogram));
    return is_in_main_file(scopes->pass, subprogram) ? hash ^ scopes->unit_seed : hash;
}

/* Whether the language makes every definition of the symbol the same function. */
static bool is_inline_or_template(struct pass *pass, LLVMValueRef function)
{
    LLVMLinkage linkage = LLVMGetLinkage(function);
    if (linkage == LLVMLinkOnceODRLinkage || linkage == LLVMWeakODRLinkage ||
        linkage == LLVMAvailableExternallyLinkage)
        return true;
    /* The external definition of a C inline function, whose body other modules inline. */
    return (has_attribute(function, "inlinehint") || has_attribute(function, "alwaysinline")) &&
           !is_in_main_file(pass, LLVMGetSubprogram(function));
}

uint64_t get_function_scope(struct function_scopes *scopes, LLVMValueRef function)
{
    LLVMMetadataRef subprogram = LLVMGetSubprogram(function);
    if (is_local_symbol(function))
        return get_local_scope(scopes, subprogram);
    if (is_inline_or_template(scopes->pass, function))
        return 0;
    return hash_path(scopes, get_source_path(scopes->pass, subprogram));
}

uint64_t get_subprogram_scope(struct function_scopes *scopes, LLVMMetadataRef subprogram)
{
    void *scope;
    if (g_hash_table_lookup_extended(scopes->by_subprogram, subprogram, NULL, &scope))
        return (uintptr_t)scope;
    /* The optimizer deletes only local functions, inline functions and template instances. */
    return shim_subprogram_is_local(subprogram) ? get_local_scope(scopes, subprogram) : 0;
}

struct function_scopes *function_scopes_new(struct pass *pass)
{
    struct function_scopes *scopes = g_new(struct function_scopes, 1);
    *scopes = (struct function_scopes){pass, compute_unit_seed(pass), g_hash_table_new(NULL, NULL),
                                       g_hash_table_new(NULL, NULL)};
    for (LLVMValueRef function = LLVMGetFirstFunction(pass->module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function) && LLVMGetSubprogram(function))
            g_hash_table_insert(scopes->by_subprogram, LLVMGetSubprogram(function),
                                (void *)get_function_scope(scopes, function));
    return scopes;
}

void function_scopes_free(struct function_scopes *scopes)
{
    g_hash_table_unref(scopes->by_path);
    g_hash_table_unref(scopes->by_subprogram);
    g_free(scopes);
}
