/* extract: a run, or a part of one, as a small store of its own. */
#include "cli/export/extract.h"
#include "cli/export/descriptor_store.h"
#include "cli/framework/query.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool run_extract(struct query *query, GError **error)
{
    const struct output *output = query->output;
    if (!output->pending)
        return fail(error, "extract needs -o FILE, the new store");
    if (!access(output->path, F_OK))
        return fail(error, "%s: the file exists, and extract makes only new stores", output->path);
    output->pending->is_exclusive = true;
    if (fchmod(output->pending->descriptor, 0600))
        return fail(error, "%s: %s", output->path, g_strerror(errno));
    g_autoptr(Store) store =
        descriptor_store_create(output->pending->descriptor, output->path, error);
    if (!store)
        return false;
    query->empty = !extract_selection(query->selection, store);
    if ((query->options->from || query->options->threads) &&
        catalog_has_event_kind(query->catalog, EVENT_GLOBAL))
        trace_add_note(query->trace, "addresses and locks in the extract have no names if their "
                                     "globals or blocks were recorded outside it");
    return descriptor_store_commit(store, error);
}

const struct command extract_command = {
    .name = "extract",
    .summary = "Copy a run or a window into a small store, to send to someone",
    .example = "extract --from 10s --to 11s -o small.db",
    .formats = (const char *const[]){"store", NULL},
    .default_format = "store",
    .flags = NO_TABLE | NO_GAP_NOTES,
    .ignores = OPTIONS_ON_CALLS | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_extract,
};
