/* Parses a filter. The messages and their positions are those of LLVM's Instrumentor. */
#include "pass/config/filter.h"
#include "pass/llvm/shim.h"

struct parser {
    const struct hook *hook;
    const char *text;
    size_t position;
    unsigned depth;
    struct filter_error *error;
};

struct shim_regex *regex_compile(const char *pattern, char **error)
{
    struct shim_regex *regex = shim_regex_new(pattern);
    char *message = shim_regex_get_error(regex);
    if (*message) {
        *error = g_strdup(message);
        g_clear_pointer(&regex, shim_regex_free);
    }
    LLVMDisposeMessage(message);
    return regex;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    if (filter->operands)
        g_ptr_array_unref(filter->operands);
    shim_regex_free(filter->regex);
    g_free(filter->text);
    g_free(filter);
}

/* Always returns false. */
G_GNUC_PRINTF(3, 4)
static bool set_parse_error(struct parser *parser, size_t position, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *parser->error = (struct filter_error){g_strdup_vprintf(format, arguments), position};
    va_end(arguments);
    return false;
}

static bool report_expected_token(struct parser *parser, const char *description)
{
    return set_parse_error(parser, parser->position, "expected %s at position %zu", description,
                           parser->position);
}

/* Skips white space, and returns the character after it. */
static char peek_character(struct parser *parser)
{
    while (g_ascii_isspace(parser->text[parser->position]))
        parser->position++;
    return parser->text[parser->position];
}

static bool consume_token(struct parser *parser, const char *token)
{
    peek_character(parser);
    bool found = strncmp(parser->text + parser->position, token, strlen(token)) == 0;
    if (found)
        parser->position += strlen(token);
    return found;
}

static char *consume_word(struct parser *parser)
{
    size_t start = parser->position;
    while (g_ascii_isalnum(parser->text[parser->position]) || parser->text[parser->position] == '_')
        parser->position++;
    return g_strndup(parser->text + start, parser->position - start);
}

/* string = '"' { anything but '"' } '"' */
static bool parse_string(struct parser *parser, struct filter *node)
{
    if (peek_character(parser) != '"')
        return report_expected_token(parser, "string literal");
    const char *start = parser->text + parser->position + 1, *end = strchr(start, '"');
    if (!end)
        return set_parse_error(parser, parser->position,
                               "unclosed string literal starting at position %zu",
                               parser->position);
    node->literal = LITERAL_STRING;
    node->text = g_strndup(start, end - start);
    parser->position = end + 1 - parser->text;
    return true;
}

/* integer = ["-"] (decimal | "0" octal | "0b" binary | "0x" hexadecimal) */
static bool parse_integer(struct parser *parser, struct filter *node)
{
    peek_character(parser);
    size_t start = parser->position;
    bool negative = parser->text[start] == '-';
    parser->position += negative;
    if (!g_ascii_isdigit(parser->text[parser->position]))
        return report_expected_token(parser, "integer value");
    g_autofree char *word = consume_word(parser);
    const char *digits = word;
    node->radix = word[0] == '0' ? 8 : 10;
    if (word[0] == '0' && word[1] && strchr("bBxX", word[1])) {
        node->radix = g_ascii_tolower(word[1]) == 'b' ? 2 : 16;
        digits += 2;
    }
    bool valid = *digits && strlen(digits) <= FILTER_MAX_DIGITS;
    for (const char *digit = digits; valid && *digit; digit++)
        valid = (unsigned)g_ascii_xdigit_value(*digit) < node->radix;
    if (!valid)
        return set_parse_error(parser, start, "invalid integer value '%s%.80s'",
                               negative ? "-" : "", word);
    node->literal = LITERAL_INTEGER;
    node->text = g_strconcat(negative ? "-" : "", digits, NULL);
    return true;
}

static bool parse_operator(struct parser *parser, struct filter *node)
{
    static const struct {
        const char *token;
        enum filter_operator op;
        bool negated;
    } operators[] = {
        {"==", FILTER_EQUAL, false}, {"!=", FILTER_EQUAL, true}, {"<=", FILTER_GREATER, true},
        {">=", FILTER_LESS, true},   {"<", FILTER_LESS, false},  {">", FILTER_GREATER, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (consume_token(parser, operators[i].token)) {
            node->op = operators[i].op;
            node->negated = operators[i].negated;
            return true;
        }
    }
    return false;
}

/* comparison = operator (integer | string | "null") */
static bool parse_comparison(struct parser *parser, struct filter *node)
{
    const struct argument *property = node->property;
    bool is_string = property->type == ARG_STRING;
    bool is_pointer = property->type == ARG_POINTER || property->type == ARG_PACK;
    const char *kind = is_string ? "string " : is_pointer ? "pointer " : "";
    if (!peek_character(parser))
        return set_parse_error(parser, parser->position,
                               "expected comparison operator after %sproperty '%s'", kind,
                               property->name);
    size_t start = parser->position;
    bool has_operator = parse_operator(parser, node);
    if ((is_string || is_pointer) && (!has_operator || node->op != FILTER_EQUAL))
        return set_parse_error(parser, start, "%sproperty '%s' only supports == and != operators",
                               kind, property->name);
    if (!has_operator)
        return report_expected_token(parser, "comparison operator (==, !=, <, >, <=, >=)");

    peek_character(parser);
    start = parser->position;
    g_autofree char *word = consume_word(parser);
    bool may_be_null = is_string || is_pointer || property->traits & MAY_BE_INDIRECT;
    if (may_be_null && node->op == FILTER_EQUAL && g_str_equal(word, "null")) {
        node->literal = LITERAL_NULL;
        return true;
    }
    if (is_pointer)
        return set_parse_error(
            parser, start, "pointer comparisons only support 'null' as right-hand side, got '%s'",
            word);
    parser->position = start;
    return is_string ? parse_string(parser, node) : parse_integer(parser, node);
}

/* method = name "(" string ")", after its name */
static bool parse_method(struct parser *parser, struct filter *node, const char *name, size_t start)
{
    g_autofree char *opening = g_strdup_printf("'(' after '%s'", name);
    g_autofree char *closing = g_strdup_printf("')' to close '%s' call", name);
    if (!consume_token(parser, "("))
        return report_expected_token(parser, opening);
    if (!parse_string(parser, node))
        return false;
    if (!consume_token(parser, ")"))
        return report_expected_token(parser, closing);
    if (node->property->type != ARG_STRING)
        return set_parse_error(parser, start, "%s is only valid on string properties not '%s'",
                               name, node->property->name);
    g_autofree char *error = NULL;
    if (node->op == FILTER_MATCHES && *node->text)
        node->regex = regex_compile(node->text, &error);
    return !error ||
           set_parse_error(parser, start, "failed to parse regex '%s': %s", node->text, error);
}

/* field = flag | method, after the "." */
static bool parse_field(struct parser *parser, struct filter *node, const char *property)
{
    static const char *const methods[] = {[FILTER_STARTS_WITH] = "startswith",
                                          [FILTER_ENDS_WITH] = "endswith",
                                          [FILTER_CONTAINS] = "contains",
                                          [FILTER_MATCHES] = "matches"};
    peek_character(parser);
    size_t start = parser->position;
    g_autofree char *name = consume_word(parser);
    const struct flag *flags = parser->hook->opportunity->flags;
    if (node->property && flags && g_str_equal(property, "flags")) {
        while (flags->name && !g_str_equal(flags->name, name))
            flags++;
        node->op = FILTER_FLAG;
        node->bit = flags->bit;
        return flags->name || set_parse_error(parser, start, "Invalid flag '%s'", name);
    }
    for (size_t op = 0; node->property && op < G_N_ELEMENTS(methods); op++) {
        if (g_strcmp0(methods[op], name) == 0) {
            node->op = op;
            return parse_method(parser, node, name, start);
        }
    }
    return set_parse_error(parser, start, "unknown method '%s' on property '%s'", name, property);
}

static const struct argument *find_property(const struct hook *hook, const char *name)
{
    const struct argument *argument = argument_find(hook->opportunity->arguments, name);
    return argument && hook_has_argument(hook, argument) ? argument
                                                         : argument_find(site_properties, name);
}

/* test = property comparison | ["!"] property "." field | ["!"] condition */
static bool parse_test(struct parser *parser, struct filter *node)
{
    size_t start = parser->position;
    g_autofree char *name = consume_word(parser);
    if (!*name)
        return report_expected_token(parser, "property name");
    node->property = find_property(parser->hook, name);
    if ((node->property || g_str_equal(name, "flags")) && consume_token(parser, "."))
        return parse_field(parser, node, name);
    if (!node->property)
        return set_parse_error(parser, start, "expected enabled property name, got '%s'", name);
    char next = peek_character(parser);
    if (node->property->traits & IS_CONDITION && (!next || strchr("&|)", next))) {
        node->op = FILTER_FLAG;
        node->bit = 1;
        return true;
    }
    if (node->negated)
        return set_parse_error(parser, start, "expected boolean value at position %zu", start);
    return parse_comparison(parser, node);
}

static bool parse_list(struct parser *parser, struct filter *node, enum filter_operator op);

/* primary = ["!"] "(" or ")" | test */
static bool parse_primary(struct parser *parser, struct filter *node)
{
    node->negated = consume_token(parser, "!");
    if (peek_character(parser) != '(')
        return parse_test(parser, node);
    if (++parser->depth > FILTER_MAX_DEPTH)
        return set_parse_error(parser, parser->position,
                               "more than %d nested parentheses at position %zu", FILTER_MAX_DEPTH,
                               parser->position);
    parser->position++;
    if (!parse_list(parser, node, FILTER_ANY))
        return false;
    parser->depth--;
    return consume_token(parser, ")") || report_expected_token(parser, "')'");
}

/* or  = and { "||" and }
 * and = primary { "&&" primary } */
static bool parse_list(struct parser *parser, struct filter *node, enum filter_operator op)
{
    node->op = op;
    node->operands = g_ptr_array_new_with_free_func((GDestroyNotify)filter_free);
    do {
        struct filter *operand = g_new0(struct filter, 1);
        g_ptr_array_add(node->operands, operand);
        if (!(op == FILTER_ANY ? parse_list(parser, operand, FILTER_ALL)
                               : parse_primary(parser, operand)))
            return false;
    } while (consume_token(parser, op == FILTER_ANY ? "||" : "&&"));
    return true;
}

struct filter *filter_parse(const struct hook *hook, struct filter_error *error)
{
    struct parser parser = {.hook = hook, .text = hook->filter_text, .error = error};
    *error = (struct filter_error){0};
    if (!peek_character(&parser))
        return NULL;
    struct filter *root = g_new0(struct filter, 1);
    if (parse_list(&parser, root, FILTER_ANY) && peek_character(&parser))
        set_parse_error(&parser, parser.position, "unexpected characters at position %zu: '%.10s'",
                        parser.position, parser.text + parser.position);
    if (error->detail)
        g_clear_pointer(&root, filter_free);
    return root;
}

char *filter_format_excerpt(const char *text, size_t position)
{
    enum { CONTEXT = 200 }; /* characters on each side of the caret */
    g_autofree char *valid = g_utf8_make_valid(text, -1), *head = g_utf8_make_valid(text, position);
    long length = g_utf8_strlen(valid, -1), column = MIN(g_utf8_strlen(head, -1), length);
    long start = MAX(column - CONTEXT, 0), end = MIN(column + CONTEXT, length);
    g_autofree char *line = g_utf8_substring(valid, start, end);
    for (char *c = line; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    const char *label = start ? "Filter: ..." : "Filter: ";
    return g_strdup_printf("%s%s%s\n%*s^", label, line, end < length ? "..." : "",
                           (int)(strlen(label) + column - start), "");
}
