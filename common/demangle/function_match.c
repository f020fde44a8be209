#include "common/demangle/function_match.h"

#include "common/demangle/demangle.h"

#include <glib.h>
#include <string.h>

static const char anonymous_namespace[] = "(anonymous namespace)::";

static bool is_identifier_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (byte & 0x80);
}

/* The length of "@module.name:partition" at the start of `text`. */
static size_t get_module_length(const char *text)
{
    size_t length = 1;
    while (is_identifier_byte(text[length]) || text[length] == '.' ||
           (text[length] == ':' && is_identifier_byte(text[length + 1])))
        length++;
    return length;
}

/* A decoration is what the demangler adds to a name although the source has no such text: an
 * anonymous namespace, an ABI tag, a module, or "friend " after a scope. Returns the length of the
 * decoration at `text`, which points into `name`, or 0. */
static size_t get_decoration_length(const char *name, const char *text)
{
    if (text - name >= 2 && text[-1] == ':' && text[-2] == ':' && g_str_has_prefix(text, "friend "))
        return strlen("friend ");
    if (*text == '@')
        return get_module_length(text);
    if (*text == '[' && strncmp(text, "[abi:", strlen("[abi:")) == 0 && strchr(text, ']'))
        return strchr(text, ']') + 1 - text;
    size_t length = strlen(anonymous_namespace);
    return *text == '(' && strncmp(text, anonymous_namespace, length) == 0 ? length : 0;
}

/* The caller frees the result. */
static char *remove_decorations(const char *name)
{
    char *result = g_malloc(strlen(name) + 1), *output = result;
    for (const char *cursor = name; *cursor;) {
        size_t length = get_decoration_length(name, cursor);
        if (!length)
            *output++ = *cursor++;
        cursor += length;
    }
    *output = '\0';
    return result;
}

char *get_bare_name(const char *symbol)
{
    g_autofree char *name = demangle_with_format(symbol, NAME_WITHOUT_ARGUMENTS);
    return remove_decorations(name);
}

/* Whether `pattern` equals `suffix`, which points into `name`, apart from decorations that
 * `pattern` omits. */
static bool is_equal_name(const char *pattern, const char *name, const char *suffix)
{
    while (*suffix) {
        size_t length = get_decoration_length(name, suffix);
        if (length && strncmp(pattern, suffix, length) == 0)
            pattern += length;
        else if (!length && *pattern++ != *suffix++)
            return false;
        suffix += length;
    }
    return !*pattern;
}

static enum function_match match_scopes(const char *pattern, const char *name)
{
    if (is_equal_name(pattern, name, name))
        return MATCH_BARE;
    for (const char *scope = name; (scope = strstr(scope, "::")); scope += 2)
        if (is_equal_name(pattern, name, scope + 2))
            return MATCH_UNSCOPED;
    return MATCH_NONE;
}

static bool matches_wildcards(const char *pattern, const char *name)
{
    g_autofree char *undecorated = remove_decorations(name);
    return g_pattern_match_simple(pattern, name) || g_pattern_match_simple(pattern, undecorated);
}

static enum function_match match_name(const char *pattern, const char *symbol)
{
    if (g_str_equal(pattern, symbol))
        return MATCH_EXACT;
    bool has_wildcards = strpbrk(pattern, "*?");
    /* Letters of a mangled symbol must not match by chance. */
    if (g_str_has_prefix(pattern, "_Z") && g_pattern_match_simple(pattern, symbol))
        return MATCH_WILDCARD;
    enum function_match best = MATCH_NONE;
    /* A space separates a return type from the name. */
    for (enum name_format format = strchr(pattern, ' ') ? NAME_WITH_RETURN_TYPE
                                                        : NAME_WITH_PARAMETERS;
         format <= NAME_WITHOUT_ARGUMENTS; format++) {
        g_autofree char *name = demangle_with_format(symbol, format);
        if (format <= NAME_WITH_PARAMETERS && g_str_equal(pattern, name))
            return MATCH_EXACT;
        enum function_match match = match_scopes(pattern, name);
        if (!match && has_wildcards && matches_wildcards(pattern, name))
            match = MATCH_WILDCARD;
        best = MAX(best, match);
    }
    return best;
}

/* GNU's demangler (c++filt, gdb, perf) formats some names differently. Each row is applied to the
 * result of the previous rows. In a replacement, # is the group `number` in LLVM's numbering: 1 is
 * "", 2 is "0". */
static const struct {
    const char *regex, *replacement;
} gnu_translations[] = {
    {"\\{lambda(?<parameters>\\((?:[^()]++|(?&parameters))*\\))#(?<number>\\d+)\\}",
     "'lambda#'\\g<parameters>"},
    {"\\{unnamed type#(?<number>\\d+)\\}", "'unnamed#'"},
    {"\\{lambda", "'lambda"},
    {"\\bauto:\\d+", "auto"},
    {"(?<=[<>]) (?=[<>])", ""},
    {" \\[clone (\\.[^]]*)\\]", " (\\1)"},
    {"decltype\\(nullptr\\)", "std::nullptr_t"},
};

static gboolean append_replacement(const GMatchInfo *match, GString *output, void *replacement)
{
    g_autoptr(GString) format = g_string_new(replacement);
    g_autofree char *digits = g_match_info_fetch_named(match, "number");
    guint64 number = digits ? g_ascii_strtoull(digits, NULL, 10) : 0;
    g_autofree char *index = g_strdup_printf("%" G_GUINT64_FORMAT, number - 2);
    g_string_replace(format, "#", number > 1 ? index : "", 1);
    g_autofree char *text = g_match_info_expand_references(match, format->str, NULL);
    g_string_append(output, text);
    return FALSE;
}

/* Returns `pattern` in the syntax of LLVM's demangler. The last result is cached, because callers
 * try one pattern on many functions. The caller frees the result. */
static char *translate_gnu_syntax(const char *pattern)
{
    static GMutex mutex;
    static char *cached_pattern, *cached_result;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    if (g_strcmp0(pattern, cached_pattern) == 0)
        return g_strdup(cached_result);
    g_free(cached_pattern);
    g_free(cached_result);
    cached_pattern = g_strdup(pattern);
    cached_result = g_strdup(pattern);
    for (size_t i = 0; i < G_N_ELEMENTS(gnu_translations); i++) {
        g_autoptr(GRegex) regex = g_regex_new(gnu_translations[i].regex, G_REGEX_RAW, 0, NULL);
        /* Repeats for a lambda in the parameters of a lambda. */
        for (char *result; g_regex_match(regex, cached_result, 0, NULL); cached_result = result) {
            result = g_regex_replace_eval(regex, cached_result, -1, 0, 0, append_replacement,
                                          (void *)gnu_translations[i].replacement, NULL);
            if (!result)
                break;
            g_free(cached_result);
        }
    }
    return g_strdup(cached_result);
}

static enum function_match match_either_syntax(const char *pattern, const char *symbol)
{
    enum function_match match = match_name(pattern, symbol);
    if (match == MATCH_EXACT || !strpbrk(pattern, "{ ("))
        return match;
    g_autofree char *translated = translate_gnu_syntax(pattern);
    enum function_match other =
        g_str_equal(pattern, translated) ? MATCH_NONE : match_name(translated, symbol);
    return MAX(match, other);
}

const char *get_pattern_name(const char *pattern)
{
    /* The file prefix ends with a single colon, and a scope with two. */
    const char *colon = strchr(pattern, ':');
    return colon && colon[1] != ':' && !memchr(pattern, '[', colon - pattern) ? colon + 1 : pattern;
}

enum function_match match_function(const char *pattern, const char *symbol, const char *file)
{
    enum function_match match = match_either_syntax(pattern, symbol);
    const char *name = get_pattern_name(pattern);
    if (match || name == pattern || !file)
        return match;
    g_autofree char *path = g_strndup(pattern, name - 1 - pattern);
    g_autofree char *suffix_pattern = g_strconcat("*/", path, NULL);
    bool is_in_file =
        g_pattern_match_simple(path, file) || g_pattern_match_simple(suffix_pattern, file);
    return is_in_file ? match_either_syntax(name, symbol) : MATCH_NONE;
}
