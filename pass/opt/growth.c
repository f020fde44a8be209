/* The report of --dry-run. */
#include "common/demangle/demangle.h"
#include "common/text.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/opt/opt.h"
#include "pass/support/output_file.h"

struct growth {
    size_t sites, before, after;
};

struct report {
    GHashTable *sizes; /* of the functions, before the pass */
    GString *text;
    struct growth total;
};

static size_t count_instructions(LLVMValueRef function)
{
    size_t count = 0;
    WALK_INSTRUCTIONS (instruction, function)
        count++;
    return count;
}

static void add_row(GString *text, struct growth row, const char *name, const char *remark)
{
    g_autofree char *percent =
        row.before ? g_strdup_printf("%+.0f%%", 100.0 * row.after / row.before - 100) : NULL;
    g_string_append_printf(text, "%7zu %8zu %8zu %8s  %s%s\n", row.sites, row.before, row.after,
                           percent ? percent : "new", name, remark);
}

static void add_function(const struct instr_rewrite *rewrite, void *data)
{
    struct report *report = data;
    struct growth row = {rewrite->sites,
                         GPOINTER_TO_SIZE(g_hash_table_lookup(report->sizes, rewrite->function)),
                         count_instructions(rewrite->function)};
    g_autofree char *demangled =
        demangle_with_format(value_get_name(rewrite->function), NAME_WITH_RETURN_TYPE);
    g_autofree char *name = escape_unprintable(demangled);
    add_row(report->text, row, name, rewrite->rejected ? " (rejected)" : "");
    report->total.sites += row.sites;
    report->total.before += row.before;
    report->total.after += row.after;
}

void report_growth(LLVMModuleRef module, struct instr_options options, struct log *log)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new("  Sites   Before    After   Growth  Function\n");
    WALK_FUNCTIONS (function, module)
        g_hash_table_insert(sizes, function, GSIZE_TO_POINTER(count_instructions(function)));
    struct report report = {.sizes = sizes, .text = text};
    options.dry_run = true;
    options.summarize = add_function;
    options.data = &report;
    if (!instr_instrument(module, &options)) {
        log->failed = true;
        return;
    }
    add_row(text, report.total, "(total)", "");
    output_write("-", text->str, text->len, log);
}
