/* A command's table as a Rows (page/types.d.ts). Cells read as they do on a terminal. */
#include "cli/output/quoting.h"
#include "cli/report/sections.h"

#include <math.h>

enum { DEFAULT_LIMIT = 2000 };

struct listing {
    GString *out, *text;
    uint64_t origin_ns, count;
};

static void append_columns(GString *out, const struct table_column *columns)
{
    const char *comma = "";
    for (const struct table_column *column = columns; column->key; column++) {
        if (!column->title)
            continue;
        g_string_append_printf(out, "%s{\"title\":", comma);
        append_json_string(out, column->title);
        g_string_append_printf(out, ",\"kind\":\"%s\",\"bar\":%s,\"ifVaried\":%s}",
                               column->type == CELL_PATH    ? "path"
                               : cell_is_text(column->type) ? "text"
                               : column->type < CELL_ID     ? "amount"
                                                            : "id",
                               column->flags & WITH_BAR ? "true" : "false",
                               column->flags & IF_VARIED ? "true" : "false");
        comma = ",";
    }
}

static void add_row(const struct table_column *columns, const struct cell *cells, void *data)
{
    struct listing *listing = data;
    GString *out = listing->out;
    if (!listing->count++) {
        append_columns(out, columns);
        g_string_append(out, "],\"rows\":[");
    } else {
        g_string_append_c(out, ',');
    }
    char before = '[';
    for (size_t i = 0; columns[i].key; i++) {
        if (!columns[i].title)
            continue;
        enum cell_type type = columns[i].type;
        cell_append_formatted(g_string_truncate(listing->text, 0), type, cells[i],
                              listing->origin_ns);
        g_string_append_printf(out, "%c[", before);
        append_json_string(out, listing->text->str);
        if (cells[i].present && !cell_is_text(type) && isfinite(cell_to_double(type, cells[i])))
            g_string_append_printf(out, ",%.17g", cell_to_double(type, cells[i]));
        g_string_append_c(out, ']');
        before = ',';
    }
    g_string_append_c(out, ']');
}

bool append_rows(GString *out, struct query *query, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct listing listing = {out, text, query->origin_ns, 0};
    struct options options = *query->options;
    if (!options.has_limit)
        query->limit = DEFAULT_LIMIT;
    options.has_limit = true;
    struct query embedded = *query;
    embedded.options = &options;
    embedded.format = "table";
    embedded.diversion = (struct row_sink){add_row, &listing};
    g_string_append(out, "{\"columns\":[");
    bool succeeded = query_execute(&embedded, error);
    g_string_append_printf(out, "],%s\"isTruncated\":%s}", listing.count ? "" : "\"rows\":[],",
                           query->limit && listing.count == query->limit ? "true" : "false");
    return succeeded;
}
