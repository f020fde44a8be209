#include "collectord/main/options.h"

#include "common/json_file.h"
#include "common/units.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum setting_kind { TEXT, FLAG, SIZE, DURATION, PERCENT, PATTERNS, TRIGGERS };
enum { FOR_DAEMON = 1, FOR_RUN = 2, FOR_BOTH = 3 };
enum { DEFAULT_FLIGHT_BYTES = 64 << 20, MIN_FLIGHT_BYTES = 1 << 20 };

#define OPTION_OFFSET(field) offsetof(struct options, field)

/* In a config file the names have underscores. */
static const struct setting {
    const char *name, *placeholder, *help;
    enum setting_kind kind;
    int modes;
    size_t offset;
} settings[] = {
    {"db", "FILE", "The store (default: $INSTR_DB, or ~/.local/share/instr/instr.db)", TEXT,
     FOR_BOTH, OPTION_OFFSET(db)},
    {"socket", "PATH",
     "Listen here (default: $INSTR_SOCKET, or $XDG_RUNTIME_DIR/instr/instrd.sock)", TEXT,
     FOR_DAEMON, OPTION_OFFSET(socket)},
    {"group", "NAME", "Also take traces from members of this group", TEXT, FOR_DAEMON,
     OPTION_OFFSET(group)},
    {"label", "TEXT", "A name for the run, for instr-query --run", TEXT, FOR_RUN,
     OPTION_OFFSET(label)},
    {"paused", NULL, "Record nothing until instr-ctl resume or instr_resume()", FLAG, FOR_BOTH,
     OPTION_OFFSET(collector.starts_paused)},
    {"time", "PATTERN", "Always time these functions; '*' times every call; may be repeated",
     PATTERNS, FOR_BOTH, OPTION_OFFSET(collector.timed_patterns)},
    {"overhead", "PERCENT",
     "A CPU budget, say 10%; past it, the hottest functions are only counted", PERCENT, FOR_BOTH,
     OPTION_OFFSET(collector.overhead_budget)},
    {"max-size", "SIZE", "Drop the oldest events to keep the store this small, say 2G", SIZE,
     FOR_BOTH, OPTION_OFFSET(collector.pipeline.retention.max_bytes)},
    {"max-age", "TIME", "Drop events older than this, say 7d", DURATION, FOR_BOTH,
     OPTION_OFFSET(collector.pipeline.retention.max_age_ns)},
    {"flight-recorder", "TIME",
     "Store only summaries, and hold this much recent time for snapshots", DURATION, FOR_BOTH,
     OPTION_OFFSET(collector.pipeline.flight_ns)},
    {"flight-memory", "SIZE", "Hold no more than this for snapshots (default: 64M)", SIZE, FOR_BOTH,
     OPTION_OFFSET(collector.pipeline.flight_bytes)},
    {"snapshot-when", "FUNCTION>TIME",
     "Snapshot when a call takes longer, say 'handle_*>50ms'; may be repeated", TRIGGERS, FOR_BOTH,
     OPTION_OFFSET(collector.triggers)},
};
enum { SETTING_COUNT = G_N_ELEMENTS(settings) };

static bool add_trigger(GArray *triggers, const char *text, GError **error)
{
    const char *separator = strrchr(text, '>');
    if (!separator || separator == text)
        return fail(error, "'%s' is not FUNCTION>TIME, such as 'handle_request>50ms'", text);
    struct snapshot_trigger trigger;
    if (!parse_duration(separator + 1 + strspn(separator + 1, " "), &trigger.threshold_ns, error))
        return false;
    trigger.pattern = g_strstrip(g_strndup(text, separator - text));
    g_array_append_val(triggers, trigger);
    return true;
}

static bool add_pattern(GStrv *patterns, const char *text, GError **error)
{
    if (!*text)
        return fail(error, "the pattern is empty; '*' matches every function");
    size_t count = *patterns ? g_strv_length(*patterns) : 0;
    *patterns = g_renew(char *, *patterns, count + 2);
    (*patterns)[count] = g_strdup(text);
    (*patterns)[count + 1] = NULL;
    return true;
}

static bool parse_positive_percentage(const char *text, double *fraction, GError **error)
{
    return (parse_percentage(text, fraction) && *fraction > 0) ||
           fail(error, "'%s' is not a positive percentage such as 10%%", text);
}

static bool set_from_text(struct options *options, const struct setting *setting, const char *text,
                          GError **error)
{
    void *field = (char *)options + setting->offset;
    switch (setting->kind) {
    case TEXT:
        g_free(*(char **)field);
        *(char **)field = g_strdup(text);
        return *text || fail(error, "the value is empty");
    case FLAG:
        *(bool *)field = !strcmp(text, "true");
        return *(bool *)field || !strcmp(text, "false") ||
               fail(error, "expected true or false, not '%s'", text);
    case SIZE:
        return parse_size(text, field, error) &&
               retention_validate_limits(options->collector.pipeline.retention, error) &&
               (options->collector.pipeline.flight_bytes >= MIN_FLIGHT_BYTES ||
                fail(error, "a flight recorder needs at least 1M, not %s", text));
    case DURATION:
        return parse_duration(text, field, error);
    case PERCENT:
        return parse_positive_percentage(text, field, error);
    case PATTERNS:
        return add_pattern(field, text, error);
    case TRIGGERS:
        break;
    }
    return add_trigger(options->collector.triggers, text, error);
}

static bool set_from_json(struct options *options, const struct setting *setting,
                          json_object *value, GError **error)
{
    bool is_repeatable = setting->kind == PATTERNS || setting->kind == TRIGGERS;
    if (is_repeatable && json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            if (!set_from_json(options, setting, json_object_array_get_idx(value, i), error))
                return false;
        return true;
    }
    json_type expected_type = setting->kind == FLAG ? json_type_boolean : json_type_string;
    bool is_amount = setting->kind == SIZE || setting->kind == DURATION;
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    if (!json_object_is_type(value, expected_type) && !(is_amount && is_number))
        return fail(error, "expected a %s, not %s", json_type_to_name(expected_type),
                    json_object_to_json_string(value));
    const char *text = json_object_get_string(value);
    if ((int)strlen(text) < json_object_get_string_len(value))
        return fail(error, "the value holds a NUL character");
    return set_from_text(options, setting, text, error);
}

static bool set_member(struct options *options, int mode, const char *key, json_object *value,
                       GError **error)
{
    g_autofree char *name = g_strdelimit(g_strdup(key), "_", '-');
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (!strcmp(name, setting->name))
            return !(setting->modes & mode) || set_from_json(options, setting, value, error);
    return g_str_has_suffix(key, ".description") ||
           fail(error, "no such setting; see instrd --help");
}

static bool read_config(struct options *options, int mode, const char *path, GError **error)
{
    struct json_file file;
    bool is_valid = json_file_read(&file, path, error);
    json_object_iter member;
    if (is_valid) {
        json_object_object_foreachC(file.root, member)
        {
            if ((is_valid = set_member(options, mode, member.key, member.val, error)))
                continue;
            g_autofree char *location = json_file_locate(&file, (const char *[]){member.key, NULL});
            g_prefix_error(error, "%s: '%s': ", location, member.key);
            break;
        }
    }
    json_file_clear(&file);
    return is_valid;
}

/* The daemon's config file, or null if it has none. systemd sets $CONFIGURATION_DIRECTORY. */
static char *find_default_config(void)
{
    const char *directory = g_getenv("CONFIGURATION_DIRECTORY");
    g_autofree char *path =
        directory ? g_build_filename(directory, "instrd.json", NULL)
                  : g_build_filename(g_get_user_config_dir(), "instr", "instrd.json", NULL);
    return !access(path, F_OK) || (directory && errno != ENOENT) ? g_steal_pointer(&path) : NULL;
}

struct raw_options {
    char *config;
    gboolean version, flags[SETTING_COUNT];
    char **values[SETTING_COUNT];
};

static GOptionContext *create_option_context(int mode, struct raw_options *raw)
{
    GOptionContext *context =
        g_option_context_new(mode == FOR_RUN ? "[--] COMMAND [ARGUMENT...]" : NULL);
    g_option_context_set_strict_posix(context, TRUE);
    g_option_context_set_summary(
        context,
        mode == FOR_RUN
            ? "Runs a command with a collector of its own, and exits with the command's status."
            : "Collects traces from programs built with instr-cc, until it is stopped.\n\n"
              "Commands:\n  run -- COMMAND    Trace one command instead; see instrd run --help");
    g_option_context_set_description(context,
                                     "Examples:\n"
                                     "  instrd run --db t.db -- ./app arguments\n"
                                     "  instrd --max-size 2G --max-age 7d\n"
                                     "  instrd --flight-recorder 10s --snapshot-when 'serve>50ms'");
    GOptionEntry entries[SETTING_COUNT + 3] = {}, *entry = entries;
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &settings[i];
        bool is_flag = setting->kind == FLAG;
        if (setting->modes & mode)
            *entry++ = (GOptionEntry){setting->name,
                                      0,
                                      0,
                                      is_flag ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME_ARRAY,
                                      is_flag ? (void *)&raw->flags[i] : (void *)&raw->values[i],
                                      setting->help,
                                      setting->placeholder};
    }
    *entry++ = (GOptionEntry){
        "config",
        0,
        0,
        G_OPTION_ARG_FILENAME,
        &raw->config,
        mode == FOR_RUN ? "Read settings from this JSON file; options override it"
                        : "The same settings as JSON (default: ~/.config/instr/instrd.json)",
        "FILE"};
    *entry = (GOptionEntry){"version",           0,   0, G_OPTION_ARG_NONE, &raw->version,
                            "Print the version", NULL};
    g_option_context_add_main_entries(context, entries, NULL);
    return context;
}

static bool apply_raw_options(struct options *options, int mode, const struct raw_options *raw,
                              GError **error)
{
    if (raw->version) {
        puts("instrd " INSTR_VERSION);
        exit(EXIT_SUCCESS);
    }
    g_autofree char *default_config = raw->config || mode == FOR_RUN ? NULL : find_default_config();
    const char *config = default_config ? default_config : raw->config;
    if (config && !read_config(options, mode, config, error))
        return false;
    for (int i = 0; i < SETTING_COUNT; i++) {
        for (char **value = raw->flags[i] ? (char *[]){"true", NULL} : raw->values[i];
             value && *value; value++) {
            if (!set_from_text(options, &settings[i], *value, error)) {
                g_prefix_error(error, "--%s: ", settings[i].name);
                return false;
            }
        }
    }
    return options->collector.pipeline.flight_ns || !options->collector.triggers->len ||
           fail(error, "--snapshot-when needs --flight-recorder; without it everything is stored");
}

static bool read_random_mode_seed(uint32_t *seed, GError **error)
{
    const char *text = g_getenv("INSTR_RANDOM_MODES");
    uint64_t number = 0;
    if (text && *text && !g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &number, NULL))
        return fail(error, "INSTR_RANDOM_MODES: '%s' is not a seed from 1 to %u", text, UINT32_MAX);
    *seed = number;
    return true;
}

static void clear_trigger(void *trigger)
{
    g_free(((struct snapshot_trigger *)trigger)->pattern);
}

bool options_parse(struct options *options, char **argv, GError **error)
{
    *options = (struct options){.collector.pipeline.flight_bytes = DEFAULT_FLIGHT_BYTES,
                                .collector.triggers =
                                    g_array_new(FALSE, FALSE, sizeof(struct snapshot_trigger))};
    g_array_set_clear_func(options->collector.triggers, clear_trigger);
    int mode = g_strcmp0(argv[1], "run") ? FOR_DAEMON : FOR_RUN;
    g_set_prgname(mode == FOR_RUN ? "instrd run" : "instrd");
    g_auto(GStrv) words = g_strdupv(argv + (mode == FOR_RUN));
    struct raw_options raw = {};
    g_autoptr(GOptionContext) context = create_option_context(mode, &raw);
    bool is_valid = g_option_context_parse_strv(context, &words, error) &&
                    apply_raw_options(options, mode, &raw, error) &&
                    read_random_mode_seed(&options->collector.random_mode_seed, error);
    g_free(raw.config);
    for (int i = 0; i < SETTING_COUNT; i++)
        g_strfreev(raw.values[i]);
    if (!is_valid)
        return false;

    char **arguments = words + 1 + !g_strcmp0(words[1], "--");
    if (mode == FOR_DAEMON)
        return !*arguments ||
               fail(error, "unexpected '%s'; to trace a command: instrd run [OPTION...] -- COMMAND",
                    *arguments);
    options->command = g_strdupv(arguments);
    return *arguments ||
           fail(error, "no command; usage: instrd run [OPTION...] -- COMMAND [ARGUMENT...]");
}

void options_clear(struct options *options)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->kind == TEXT)
            g_free(*(char **)((char *)options + setting->offset));
    g_strfreev(options->command);
    g_strfreev(options->collector.timed_patterns);
    g_array_unref(options->collector.triggers);
}
