#include "cli/output/terminal.h"

#include <glib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PROGRESS_DELAY_US = 300000, PROGRESS_PERIOD_US = 100000, PROGRESS_WIDTH = 30 };

enum { DEFAULT_TERMINAL_HEIGHT = 24 };

/* The value of the environment variable `name` if it is a valid size, and else `default_size`. */
static size_t get_size_variable(const char *name, size_t default_size)
{
    const char *text = g_getenv(name);
    guint64 size;
    bool is_valid = text && g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &size, NULL);
    return is_valid ? size : default_size;
}

static struct winsize get_window_size(FILE *file)
{
    struct winsize size;
    return ioctl(fileno(file), TIOCGWINSZ, &size) ? (struct winsize){} : size;
}

size_t get_terminal_width(FILE *file)
{
    return get_size_variable("COLUMNS", get_window_size(file).ws_col);
}

size_t get_terminal_height(FILE *file)
{
    size_t height = get_size_variable("LINES", get_window_size(file).ws_row);
    return height ? height : DEFAULT_TERMINAL_HEIGHT;
}

bool is_ansi_terminal(FILE *file)
{
    return isatty(fileno(file)) && g_strcmp0(g_getenv("TERM"), "dumb");
}

bool terminal_has_colour(FILE *file)
{
    const char *no_color = g_getenv("NO_COLOR");
    return is_ansi_terminal(file) && !(no_color && *no_color);
}

size_t get_text_width(const char *text)
{
    size_t width = 0;
    while ((signed char)text[width] > 0) /* ASCII */
        width++;
    for (text += width; *text; text = g_utf8_next_char(text)) {
        gunichar character = (unsigned char)*text < 0x80 ? 0 : g_utf8_get_char(text);
        width += character ? !g_unichar_iszerowidth(character) + g_unichar_iswide(character) : 1;
    }
    return width;
}

static struct {
    gint64 due_us;
    bool is_drawn, is_released, is_disabled;
} bar;

void progress_show(double fraction)
{
    gint64 now_us = g_get_monotonic_time();
    if (!bar.due_us)
        bar.due_us = now_us + PROGRESS_DELAY_US;
    if (fraction >= 1) {
        if (bar.is_drawn)
            fputs("\r\033[K", stderr);
        bar.is_drawn = false;
    } else if (now_us >= bar.due_us && !bar.is_disabled) {
        bar.due_us = now_us + PROGRESS_PERIOD_US;
        g_autofree char *done = g_strnfill((size_t)(fraction * PROGRESS_WIDTH), '#');
        if ((bar.is_drawn = is_ansi_terminal(stderr)))
            fprintf(stderr, "\rreading [%-*s] %2d%%", PROGRESS_WIDTH, done, (int)(fraction * 100));
    }
}

void progress_release_terminal(void)
{
    if (bar.is_released)
        return;
    bar.is_released = true;
    if ((bar.is_disabled = isatty(STDOUT_FILENO)))
        progress_show(1);
}
