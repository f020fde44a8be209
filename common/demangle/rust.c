/* Rust symbols. LLVM prints the v0 scheme, with no limit on the length, and does not know the
 * legacy scheme's escapes. */
#include "common/demangle/llvm_demangler.h"
#include "common/demangle/schemes.h"

#include <glib.h>

/* Appends the character for an escape such as $LT$ or $u7b$, and returns the escape's length.
 * Returns 0 if `text` starts with none. */
static size_t append_legacy_escape(GString *name, const char *text)
{
    static const struct {
        const char *escape, *replacement;
    } escapes[] = {{"..", "::"},  {"$SP$", "@"}, {"$BP$", "*"}, {"$RF$", "&"}, {"$LT$", "<"},
                   {"$GT$", ">"}, {"$LP$", "("}, {"$RP$", ")"}, {"$C$", ","}};
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++) {
        if (strncmp(text, escapes[i].escape, strlen(escapes[i].escape)) == 0) {
            g_string_append(name, escapes[i].replacement);
            return strlen(escapes[i].escape);
        }
    }
    if (text[0] != '$' || text[1] != 'u')
        return 0;
    char *end;
    guint64 code_point = g_ascii_strtoull(text + 2, &end, 16);
    if (*end != '$' || code_point > 0x10ffff || !g_unichar_isprint(code_point))
        return 0;
    g_string_append_unichar(name, code_point);
    return end + 1 - text;
}

/* The last component of a legacy symbol, which an optional ".suffix" follows. */
static bool is_legacy_hash(const char *text)
{
    return strncmp(text, "17h", 3) == 0 && strspn(text + 3, "0123456789abcdef") == 16 &&
           text[19] == 'E' && (!text[20] || text[20] == '.');
}

/* `components` follows "_ZN". Returns null if it is not a legacy Rust path. */
static char *demangle_legacy(const char *components)
{
    if (!strstr(components, "17h"))
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    for (char *cursor = (char *)components; !name->len || !is_legacy_hash(cursor);) {
        size_t length = g_ascii_isdigit(*cursor) ? g_ascii_strtoull(cursor, &cursor, 10) : 0;
        if (!length || strnlen(cursor, length) < length)
            return NULL;
        g_autofree char *component = g_strndup(cursor, length);
        cursor += length;
        g_string_append(name, name->len ? "::" : "");
        for (const char *text = component + (strncmp(component, "_$", 2) == 0); *text;) {
            size_t escape_length = append_legacy_escape(name, text);
            if (!escape_length)
                g_string_append_c(name, *text++);
            text += escape_length;
        }
    }
    return g_strdup(name->str);
}

/* A walk over a v0 symbol that follows back-references as the printer does, until the cost passes
 * MAX_PRINT_COST. The grammar is that of the rustc book, "v0 Symbol Format". */
struct v0_walk {
    const char *start, *end; /* of the text after "_R" */
    const char *cursor;
    size_t cost, depth;
    bool failed;
};

enum { MAX_V0_DEPTH = 500 }; /* LLVM's demangler has the same limit */

enum production { PATH, TYPE, CONSTANT };

static char read_byte(struct v0_walk *walk)
{
    walk->failed |= walk->cursor == walk->end;
    walk->cost++;
    return walk->failed ? '\0' : *walk->cursor++;
}

static bool accept_byte(struct v0_walk *walk, char expected)
{
    return *walk->cursor == expected && read_byte(walk);
}

static bool has_list_element(struct v0_walk *walk)
{
    return !walk->failed && !accept_byte(walk, 'E');
}

/* {digit} "_". Saturates. */
static size_t read_base62(struct v0_walk *walk)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (accept_byte(walk, '_'))
        return 0;
    size_t value = 0;
    for (char byte; (byte = read_byte(walk)) && byte != '_';)
        value = MIN(value * 62 + (strchrnul(digits, byte) - digits), G_MAXUINT32);
    return value + 1;
}

static size_t read_tagged_base62(struct v0_walk *walk, char tag)
{
    return accept_byte(walk, tag) ? read_base62(walk) : 0;
}

/* [disambiguator] ["u"] length ["_"] bytes */
static void read_identifier(struct v0_walk *walk, GString *outline)
{
    read_tagged_base62(walk, 's');
    accept_byte(walk, 'u');
    size_t length = 0;
    if (!accept_byte(walk, '0'))
        while (!walk->failed && g_ascii_isdigit(*walk->cursor) && length <= MAX_SYMBOL_LENGTH)
            length = length * 10 + (read_byte(walk) - '0');
    accept_byte(walk, '_');
    walk->failed |= length > (size_t)(walk->end - walk->cursor);
    if (walk->failed)
        return;
    if (outline && length && outline->len < MAX_NAME_LENGTH)
        g_string_append_len(g_string_append(outline, outline->len ? "::" : ""), walk->cursor,
                            (gssize)length);
    walk->cursor += length;
    walk->cost += length;
}

static void walk_production(struct v0_walk *walk, enum production production, GString *outline);

static void walk_path(struct v0_walk *walk, char tag, GString *outline)
{
    switch (tag) {
    case 'N':
        read_byte(walk);
        walk_production(walk, PATH, outline);
        [[fallthrough]];
    case 'C':
        read_identifier(walk, outline);
        break;
    case 'M':
    case 'X':
        read_tagged_base62(walk, 's');
        walk_production(walk, PATH, NULL);
        [[fallthrough]];
    case 'Y':
        walk_production(walk, TYPE, outline);
        if (tag != 'M')
            walk_production(walk, PATH, NULL);
        break;
    case 'I':
        walk_production(walk, PATH, outline);
        while (has_list_element(walk))
            if (accept_byte(walk, 'L'))
                read_base62(walk);
            else
                walk_production(walk, accept_byte(walk, 'K') ? CONSTANT : TYPE, NULL);
        if (outline)
            g_string_append(outline, "<...>");
        break;
    default:
        walk->failed = true;
    }
}

static void walk_type(struct v0_walk *walk, char tag, GString *outline)
{
    switch (tag) {
    case 'A':
    case 'O':
    case 'P':
    case 'Q':
    case 'R':
    case 'S':
        read_tagged_base62(walk, 'L');
        walk_production(walk, TYPE, outline);
        if (tag == 'A')
            walk_production(walk, CONSTANT, NULL);
        break;
    case 'F':
        walk->cost += read_tagged_base62(walk, 'G');
        accept_byte(walk, 'U');
        if (accept_byte(walk, 'K') && !accept_byte(walk, 'C'))
            read_identifier(walk, NULL);
        [[fallthrough]];
    case 'T':
        while (has_list_element(walk))
            walk_production(walk, TYPE, NULL);
        if (tag == 'F')
            walk_production(walk, TYPE, NULL);
        break;
    case 'D':
        walk->cost += read_tagged_base62(walk, 'G');
        while (has_list_element(walk)) {
            walk_production(walk, PATH, NULL);
            while (accept_byte(walk, 'p')) {
                read_identifier(walk, NULL);
                walk_production(walk, TYPE, NULL);
            }
        }
        read_tagged_base62(walk, 'L');
        break;
    default:
        if (!g_ascii_islower(tag))
            walk_path(walk, tag, outline);
    }
}

/* If `outline` is not null, appends the path's identifiers to it, without generic arguments. */
static void walk_production(struct v0_walk *walk, enum production production, GString *outline)
{
    if (++walk->depth > MAX_V0_DEPTH) {
        walk->cost += MAX_PRINT_COST;
        walk->failed = true;
    }
    const char *tag_position = walk->cursor;
    char tag = read_byte(walk);
    if (tag == 'B') {
        size_t offset = read_base62(walk);
        const char *continuation = walk->cursor;
        walk->failed |= offset >= (size_t)(tag_position - walk->start);
        if (!walk->failed && (outline || walk->cost <= MAX_PRINT_COST)) {
            walk->cursor = walk->start + offset;
            walk_production(walk, production, outline);
            walk->cursor = continuation;
        }
    } else if (production == PATH) {
        walk_path(walk, tag, outline);
    } else if (production == TYPE) {
        walk_type(walk, tag, outline);
    } else if (tag != 'p') {
        read_base62(walk); /* the constant's hexadecimal digits */
    }
    walk->depth--;
}

static void demangle_v0(struct demangling *demangling)
{
    g_autofree char *symbol = g_strndup(demangling->symbol, strcspn(demangling->symbol, "."));
    struct v0_walk walk = {.start = symbol + 2, .end = strchr(symbol, '\0'), .cursor = symbol + 2};
    g_autoptr(GString) outline = g_string_new(NULL);
    walk_production(&walk, PATH, outline);
    if (walk.failed && (walk.cost <= MAX_PRINT_COST || !outline->len))
        return;
    demangling->name = walk.cost <= MAX_PRINT_COST ? rust_v0_print(symbol) : NULL;
    demangling->is_abbreviated = walk.cost > MAX_PRINT_COST ||
                                 (demangling->name && strlen(demangling->name) > MAX_NAME_LENGTH);
    if (demangling->is_abbreviated) {
        g_free(demangling->name);
        demangling->name = g_strdup(outline->str);
    }
}

/* Removes each <...> in place, with the "::" of a "::<...>". */
static void remove_generic_arguments(char *name)
{
    char *output = name;
    size_t depth = 0;
    for (const char *cursor = name; *cursor; cursor++) {
        if (strncmp(cursor, "::<", 3) == 0 || strncmp(cursor, "->", 2) == 0)
            cursor++;
        else if (*cursor == '<')
            depth++;
        else if (depth)
            depth -= *cursor == '>';
        else
            *output++ = *cursor;
    }
    *output = '\0';
}

void demangle_rust(struct demangling *demangling)
{
    if (strncmp(demangling->symbol, "_ZN", 3) == 0)
        demangling->name = demangle_legacy(demangling->symbol + 3);
    else if (strncmp(demangling->symbol, "_R", 2) == 0)
        demangle_v0(demangling);
    if (demangling->name && strlen(demangling->name) > MAX_NAME_LENGTH) {
        g_clear_pointer(&demangling->name, g_free);
        demangling->is_abbreviated = true;
    }
    if (demangling->name && demangling->format == NAME_WITHOUT_ARGUMENTS)
        remove_generic_arguments(demangling->name);
}
