#include "cli/framework/live_table.h"

#include "cli/framework/follow.h"
#include "cli/framework/notes.h"
#include "cli/framework/scope.h"
#include "cli/output/quoting.h"
#include "cli/output/terminal.h"
#include "common/units.h"
#include "schema/analysis/calls/estimates.h"

#define DEFAULT_FROM "-5s"

enum {
    REFRESH_MS = 1000,
    FIXED_LINE_COUNT = 3, /* the title, the heading, and the cursor's line */
    MAX_NOTE_LINE_COUNT = 4,
    MAX_REMEMBERED_NOTES = 100, /* that are not printed again */
};

#define CLEAR_SCREEN "\033[H\033[J"
#define REWIND_LINES "\r\033[%zuA\033[J"
#define DISABLE_WRAPPING "\033[?7l"
#define ENABLE_WRAPPING "\033[?7h"

struct screen {
    size_t width, height; /* 0 unless tables are drawn in place */
    size_t drawn_line_count;
};

static void clear_notes(struct query *query)
{
    g_ptr_array_set_size(query->trace->notes, 0);
    query->printed_notes = 0;
}

static size_t get_note_line_count(const struct screen *screen)
{
    return MIN(screen->height / 5, MAX_NOTE_LINE_COUNT);
}

/* Reads the terminal's size. A resize reflows the previous table, so it clears the screen. */
static void update_screen_size(struct screen *screen, struct output *output)
{
    size_t width = get_terminal_width(output->file), height = get_terminal_height(output->file);
    if (screen->drawn_line_count && (width != screen->width || height != screen->height)) {
        output_printf(output, CLEAR_SCREEN);
        screen->drawn_line_count = 0;
    }
    screen->width = width ? width : 80;
    screen->height = height;
}

static void write_title(const struct query *query, const char *from, bool is_empty)
{
    struct window span = selection_get_span(query->selection);
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_local(span.to_ns / NS_PER_SECOND);
    g_autofree char *time = g_date_time_format(end, "%T");
    output_printf(query->output, "The last %s, up to %s%s\n", from + 1, time,
                  is_empty ? ": no calls" : "");
}

/* Writes the notes that fit below the table, and returns the number of lines. */
static size_t write_footer(const struct screen *screen, const struct query *query)
{
    size_t line_count = 0;
    for (size_t i = 0; i < query->trace->notes->len; i++) {
        g_autoptr(GString) text = g_string_new("note: ");
        append_printable(text, query->trace->notes->pdata[i]);
        size_t needed_count = (get_text_width(text->str) + screen->width - 1) / screen->width;
        if (line_count + needed_count > get_note_line_count(screen))
            continue;
        output_printf(query->output, "%s\n", text->str);
        line_count += needed_count;
    }
    return line_count;
}

static bool write_frame(struct screen *screen, const struct query *frame, const char *from,
                        GError **error)
{
    struct output *output = frame->output;
    uint64_t row_count = table_get_row_count(frame->table);
    if (screen->drawn_line_count)
        output_printf(output, REWIND_LINES, screen->drawn_line_count);
    if (screen->height)
        output_printf(output, DISABLE_WRAPPING);
    if (query_has_format(frame, "table"))
        write_title(frame, from, !row_count);
    bool succeeded = table_finish(frame->table, error);
    if (table_has_estimates(frame->table))
        add_estimate_note(frame->trace);
    if (screen->height) {
        output_printf(output, ENABLE_WRAPPING);
        screen->drawn_line_count =
            1 + (row_count ? 1 + MIN(row_count, frame->limit) : 0) + write_footer(screen, frame);
    }
    return succeeded;
}

static bool check_options(const struct options *options, GError **error)
{
    if (options->to || options->output)
        return fail(error, "--follow does not go with --to or --output");
    if (options->from && *options->from != '-')
        return fail(error, "--from %s: with --follow, give the length of the window, such as -10s",
                    options->from);
    return true;
}

bool run_live_table(struct query *query, bool (*fill_table)(struct query *query, GError **error),
                    GError **error)
{
    if (!check_options(query->options, error))
        return false;
    const struct options window = {.from =
                                       query->options->from ? query->options->from : DEFAULT_FROM};
    bool is_table_format = query_has_format(query, "table");
    bool is_in_place = is_table_format && is_ansi_terminal(query->output->file);
    struct screen screen = {};
    query->trace->on_progress = NULL;
    g_autoptr(Follower) follower = follower_new(query);
    bool is_first_frame = true;
    do {
        if (!follower_refresh_selection(follower, error) ||
            !scope_apply_filters(query->selection, &window, error))
            return false;
        if (query->trace->notes->len > MAX_REMEMBERED_NOTES)
            clear_notes(query);
        struct query frame = *query;
        frame.omits_csv_heading = !is_first_frame;
        if (is_in_place) {
            update_screen_size(&screen, query->output);
            size_t other_count = FIXED_LINE_COUNT + get_note_line_count(&screen);
            frame.limit = MAX(screen.height, other_count + 1) - other_count;
            if (query->options->limit)
                frame.limit = MIN(frame.limit, query->options->limit);
        } else if (is_table_format && !is_first_frame) {
            output_printf(query->output, "\n");
        }
        add_gap_notes(query->selection);
        bool succeeded = fill_table(&frame, error) && trace_check(query->trace, error) &&
                         write_frame(&screen, &frame, window.from, error);
        table_free(frame.table);
        if (!succeeded)
            return false;
        if (is_in_place)
            clear_notes(query);
        is_first_frame = false;
    } while (follower_wait(follower, REFRESH_MS));
    return true;
}
