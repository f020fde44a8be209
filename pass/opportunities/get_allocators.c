/* The allocation_info and deallocation_info arguments: constant structs that give the indices of
 * the size, alignment and pointer parameters of a known allocator. */
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

enum { NONE = -1 };
enum contents { UNKNOWN, ZEROED, UNDEFINED };

/* The numbers are parameter indices. A block's size is that of `size`, times that of `factor`. */
static const struct allocator {
    const char *name, *family;
    bool allocates;
    int freed, size, factor, alignment;
    enum contents contents;
} allocators[] = {
    {"malloc", "malloc", true, NONE, 0, NONE, NONE, UNDEFINED},
    {"valloc", "malloc", true, NONE, 0, NONE, NONE, UNDEFINED},
    {"calloc", "malloc", true, NONE, 0, 1, NONE, ZEROED},
    {"aligned_alloc", "malloc", true, NONE, 1, NONE, 0, UNDEFINED},
    {"memalign", "malloc", true, NONE, 1, NONE, 0, UNDEFINED},
    {"realloc", "malloc", true, 0, 1, NONE, NONE, UNKNOWN},
    {"reallocarray", "malloc", true, 0, 1, 2, NONE, UNKNOWN},
    {"strdup", "malloc", true, NONE, NONE, NONE, NONE, UNKNOWN},
    {"strndup", "malloc", true, NONE, NONE, NONE, NONE, UNKNOWN},
    {"free", "malloc", false, 0, NONE, NONE, NONE, UNKNOWN},
#define OPERATORS(new, delete)                                                                     \
    {new, new, true, NONE, 0, NONE, NONE, UNDEFINED},                                              \
        {new "RKSt9nothrow_t", new, true, NONE, 0, NONE, NONE, UNDEFINED},                         \
        {new "St11align_val_t", new "St11align_val_t", true, NONE, 0, NONE, 1, UNDEFINED},         \
        {new "St11align_val_tRKSt9nothrow_t",                                                      \
         new "St11align_val_t",                                                                    \
         true,                                                                                     \
         NONE,                                                                                     \
         0,                                                                                        \
         NONE,                                                                                     \
         1,                                                                                        \
         UNDEFINED},                                                                               \
        {delete, new, false, 0, NONE, NONE, NONE, UNKNOWN},                                        \
        {delete "m", new, false, 0, 1, NONE, NONE, UNKNOWN},                                       \
        {delete "RKSt9nothrow_t", new, false, 0, NONE, NONE, NONE, UNKNOWN},                       \
        {delete "St11align_val_t", new "St11align_val_t", false, 0, NONE, NONE, 1, UNKNOWN},       \
    {                                                                                              \
        delete "mSt11align_val_t", new "St11align_val_t", false, 0, 1, NONE, 2, UNKNOWN            \
    }
    OPERATORS("_Znwm", "_ZdlPv"),
    OPERATORS("_Znam", "_ZdaPv"),
};

static LLVMValueRef make_i32_constant(const struct site *site, int number)
{
    return LLVMConstInt(site->pass->i32, number, true);
}

static LLVMValueRef build_allocation_info(struct site *site, const struct datum *datum)
{
    const struct allocator *row = &allocators[datum->number];
    LLVMValueRef members[] = {
        site->pass->sink.intern_string(site->pass, row->family),
        make_i32_constant(site, row->size),
        make_i32_constant(site, row->factor),
        make_i32_constant(site, row->alignment),
        LLVMConstInt(site->pass->i8, row->contents, false),
        make_i32_constant(site, 0),
    };
    return site->pass->sink.intern_struct(site->pass, "allocation_info", members,
                                          G_N_ELEMENTS(members));
}

static LLVMValueRef build_deallocation_info(struct site *site, const struct datum *datum)
{
    const struct allocator *row = &allocators[datum->number];
    LLVMValueRef members[] = {
        site->pass->sink.intern_string(site->pass, row->family),
        make_i32_constant(site, row->freed),
        make_i32_constant(site, row->allocates ? NONE : row->size),
        make_i32_constant(site, row->alignment),
    };
    return site->pass->sink.intern_struct(site->pass, "deallocation_info", members,
                                          G_N_ELEMENTS(members));
}

static struct datum make_allocator_datum(struct site *site, bool allocation)
{
    const char *name = get_callee_name(site).text;
    for (size_t i = 0; name && i < G_N_ELEMENTS(allocators); i++)
        if (g_str_equal(name, allocators[i].name) &&
            (allocation ? allocators[i].allocates : allocators[i].freed != NONE))
            return (struct datum){DATUM_BUILT, i, .is_never_null = true,
                                  .build =
                                      allocation ? build_allocation_info : build_deallocation_info};
    return make_empty_datum();
}

struct datum get_allocation_info(struct site *site)
{
    return make_allocator_datum(site, true);
}

struct datum get_deallocation_info(struct site *site)
{
    return make_allocator_datum(site, false);
}
