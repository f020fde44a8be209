/* Reads a config from JSON. An unknown name is a warning, as in LLVM's Instrumentor; a value of the
 * wrong type is an error, since ignoring it would leave a build uninstrumented. */
#include "common/json_file.h"
#include "pass/config/config.h"
#include "pass/config/filter.h"
#include "pass/llvm/shim.h"

enum {
    MAX_SUGGESTION_DISTANCE = 4,
    MAX_DIAGNOSTICS = 100, /* each takes a scan of the file to find its position */
};

struct reader {
    struct instr_config *config;
    const struct json_file *file; /* NULL for JSON built in code, where a warning is an error */
    struct log *log;
    const char *keys[4]; /* the path to the member being read, then NULL */
    unsigned diagnostic_count;
    bool failed;
};

G_GNUC_PRINTF(3, 4)
static void report_diagnostic(struct reader *reader, enum instr_severity severity,
                              const char *format, ...)
{
    bool is_error = severity == INSTR_ERROR || !reader->file;
    bool is_first_error = is_error && !reader->failed;
    reader->failed |= is_error;
    if (++reader->diagnostic_count > MAX_DIAGNOSTICS && !is_first_error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *position = reader->file ? json_file_locate(reader->file, reader->keys)
                                             : g_strdup(reader->config->name);
    if (is_error)
        log_error(reader->log, "%s: %s", position, message);
    else
        log_warning(reader->log, "%s: %s", position, message);
}

static void set_current_key(struct reader *reader, int depth, const char *key)
{
    reader->keys[depth] = key;
    reader->keys[depth + 1] = NULL;
}

/* The search for a name among the valid ones, which keeps the closest one as a suggestion. */
struct lookup {
    const char *name;
    const char *nearest;
    unsigned distance;
};

static bool lookup_match_candidate(struct lookup *lookup, const char *candidate)
{
    if (g_str_equal(lookup->name, candidate))
        return true;
    unsigned distance =
        shim_compute_edit_distance(lookup->name, candidate, MAX_SUGGESTION_DISTANCE);
    if (distance <= MAX_SUGGESTION_DISTANCE && (!lookup->nearest || distance < lookup->distance)) {
        lookup->nearest = candidate;
        lookup->distance = distance;
    }
    return false;
}

static char *format_suggestion(const struct lookup *lookup)
{
    return lookup->nearest ? g_strdup_printf("; did you mean '%s'?", lookup->nearest)
                           : g_strdup("");
}

static bool is_description(const char *key)
{
    return g_str_has_suffix(key, ".description");
}

static bool is_text(json_object *value)
{
    return json_object_is_type(value, json_type_string) &&
           strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

static bool expect_object(struct reader *reader, json_object *value)
{
    if (!json_object_is_type(value, json_type_object))
        report_diagnostic(reader, INSTR_ERROR, "malformed JSON configuration, expected an object");
    return json_object_is_type(value, json_type_object);
}

static bool is_text_list(json_object *value)
{
    bool ok = json_object_is_type(value, json_type_array);
    for (size_t i = 0; ok && i < json_object_array_length(value); i++)
        ok = is_text(json_object_array_get_idx(value, i));
    return ok;
}

static void assign_setting(struct reader *reader, const struct setting *setting, json_object *value)
{
    g_autofree char *error = setting_assign(reader->config, setting, json_object_get_string(value));
    if (error)
        report_diagnostic(reader, INSTR_ERROR, "%s", error);
}

static void read_setting(struct reader *reader, const char *key, json_object *value)
{
    struct lookup lookup = {.name = key};
    const struct setting *setting = settings;
    while (setting->name && !lookup_match_candidate(&lookup, setting->name))
        setting++;
    if (!setting->name) {
        g_autofree char *hint = format_suggestion(&lookup);
        report_diagnostic(reader, INSTR_WARNING, "configuration key '%s' not found and ignored%s",
                          key, hint);
    } else if (setting->type == SETTING_LIST && is_text_list(value)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            assign_setting(reader, setting, json_object_array_get_idx(value, i));
    } else if ((setting->type == SETTING_STRING && is_text(value)) ||
               (setting->type == SETTING_BOOLEAN &&
                json_object_is_type(value, json_type_boolean))) {
        assign_setting(reader, setting, value);
    } else {
        report_diagnostic(reader, INSTR_ERROR, "configuration key '%s' expects %s", key,
                          setting->type == SETTING_STRING    ? "a string"
                          : setting->type == SETTING_BOOLEAN ? "a boolean"
                                                             : "an array of strings");
    }
}

static bool read_boolean(struct reader *reader, const struct hook *hook, json_object *value)
{
    if (!json_object_is_type(value, json_type_boolean))
        report_diagnostic(reader, INSTR_ERROR, "property '%s' of '%s' expects a boolean",
                          reader->keys[2], hook->opportunity->name);
    return json_object_get_boolean(value);
}

static void read_property(struct reader *reader, struct hook *hook, const char *key,
                          json_object *value)
{
    const struct opportunity *opportunity = hook->opportunity;
    bool is_replace = g_str_has_suffix(key, ".replace");
    g_autofree char *name = g_strndup(key, strlen(key) - (is_replace ? strlen(".replace") : 0));
    struct lookup lookup = {.name = name};
    if (!is_replace && lookup_match_candidate(&lookup, "enabled")) {
        hook->enabled = read_boolean(reader, hook, value);
        return;
    }
    if (!is_replace && lookup_match_candidate(&lookup, "filter")) {
        if (!is_text(value))
            report_diagnostic(reader, INSTR_ERROR, "property 'filter' of '%s' expects a string",
                              opportunity->name);
        else if (json_object_get_string_len(value))
            hook->filter_text = g_strdup(json_object_get_string(value));
        return;
    }
    for (const struct argument *argument = opportunity->arguments; argument->name; argument++) {
        if (!argument_is_available(argument, hook->position) ||
            !lookup_match_candidate(&lookup, argument->name))
            continue;
        if (!read_boolean(reader, hook, value))
            return;
        if (!is_replace)
            hook->arguments |= argument_get_bit(opportunity, argument);
        else if (argument_is_replaceable(argument, hook->position))
            hook->replaced |= argument_get_bit(opportunity, argument);
        return;
    }
    g_autofree char *hint = format_suggestion(&lookup);
    report_diagnostic(reader, INSTR_WARNING,
                      "unrecognized JSON property '%s' in configuration for '%s'%s", name,
                      opportunity->name, hint);
}

char *hook_compile_filter(struct hook *hook)
{
    struct filter_error error = {};
    filter_free(hook->filter);
    hook->filter = hook->filter_text ? filter_parse(hook, &error) : NULL;
    if (!error.detail)
        return NULL;
    g_autofree char *detail = error.detail;
    g_autofree char *excerpt = filter_format_excerpt(hook->filter_text, error.position);
    return g_strdup_printf(
        "malformed filter expression for instrumentation opportunity '%s': %s\n%s",
        hook->opportunity->name, detail, excerpt);
}

static void read_hook(struct reader *reader, struct hook *stored, json_object *properties)
{
    struct hook hook = {stored->opportunity, .position = stored->position};
    json_object_object_foreach(properties, key, value)
    {
        set_current_key(reader, 2, key);
        if (!is_description(key))
            read_property(reader, &hook, key, value);
    }
    hook.replaced &= hook.arguments;
    g_autofree char *error = hook.enabled ? hook_compile_filter(&hook) : NULL;
    set_current_key(reader, 2, "filter");
    if (error)
        report_diagnostic(reader, INSTR_ERROR, "%s", error);

    struct hook dropped = reader->failed ? hook : *stored;
    if (!reader->failed)
        *stored = hook;
    g_free(dropped.filter_text);
    filter_free(dropped.filter);
}

static void read_opportunity(struct reader *reader, enum scope scope, enum position position,
                             const char *name, json_object *properties)
{
    struct lookup lookup = {.name = name};
    for (int i = 0; i < config_count_opportunities(reader->config); i++) {
        struct hook *hook = &reader->config->hooks[i][position];
        if (hook->opportunity->scope == scope && hook->opportunity->positions[position] &&
            lookup_match_candidate(&lookup, hook->opportunity->name)) {
            if (expect_object(reader, properties))
                read_hook(reader, hook, properties);
            return;
        }
    }
    g_autofree char *hint = format_suggestion(&lookup);
    report_diagnostic(
        reader, INSTR_WARNING,
        "malformed JSON configuration, expected an object matching an instrumentor choice, "
        "got '%s'%s",
        name, hint);
}

/* The Instrumentor reads an unknown section as "special_value", which `scope` and `position` are
 * then left at. */
static bool find_section(struct reader *reader, const char *name, enum scope *scope,
                         enum position *position)
{
    struct lookup lookup = {.name = name};
    lookup_match_candidate(&lookup, "configuration");
    for (enum scope s = SCOPE_MODULE; s < SCOPE_COUNT; s++) {
        for (enum position p = PRE; p < POSITION_COUNT; p++) {
            *scope = s;
            *position = p;
            if (section_names[s][p] && lookup_match_candidate(&lookup, section_names[s][p]))
                return true;
        }
    }
    g_autofree char *hint = format_suggestion(&lookup);
    report_diagnostic(reader, INSTR_WARNING, "unknown section '%s'%s", name, hint);
    return false;
}

static void read_section(struct reader *reader, const char *name, json_object *members)
{
    bool is_settings = g_str_equal(name, "configuration");
    enum scope scope = SCOPE_SPECIAL;
    enum position position = POST;
    bool is_known = is_settings || find_section(reader, name, &scope, &position);
    if (is_known ? !expect_object(reader, members)
                 : !json_object_is_type(members, json_type_object))
        return;
    json_object_object_foreach(members, key, value)
    {
        set_current_key(reader, 1, key);
        if (is_description(key))
            continue;
        if (is_settings)
            read_setting(reader, key, value);
        else
            read_opportunity(reader, scope, position, key, value);
    }
}

void config_apply(struct instr_config *config, json_object *root, const struct json_file *file,
                  struct log *log)
{
    struct reader reader = {.config = config, .file = file, .log = log};
    json_object_object_foreach(root, key, value)
    {
        set_current_key(&reader, 0, key);
        if (!is_description(key) && !g_str_equal(key, "$schema"))
            read_section(&reader, key, value);
    }
}
