/* Validates a tool's definitions, and appends them to its copy of the table. */
#include "pass/opportunities/registry.h"

#include "pass/support/log.h"

/* Rows never move, because configs and filters point to them. Reference-counted. */
struct instr_registry {
    int opportunity_count;
    struct opportunity opportunities[MAX_OPPORTUNITIES];
    struct argument arguments[MAX_OPPORTUNITIES][MAX_ARGUMENTS]; /* each ends with a NULL name */
    struct instr_argument custom_arguments[MAX_OPPORTUNITIES][MAX_ARGUMENTS];
    GStringChunk *strings;
};

const struct opportunity *registry_get_opportunities(const struct instr_registry *registry)
{
    return registry ? registry->opportunities : opportunities;
}

int registry_count_opportunities(const struct instr_registry *registry)
{
    return registry ? registry->opportunity_count : OPPORTUNITY_COUNT;
}

static void append_opportunity(struct instr_registry *registry, struct opportunity row)
{
    int index = registry->opportunity_count++;
    for (int i = 0; row.arguments[i].name; i++)
        registry->arguments[index][i] = row.arguments[i];
    row.arguments = registry->arguments[index];
    row.custom_arguments = registry->custom_arguments[index];
    registry->opportunities[index] = row;
}

struct instr_registry *instr_registry_new(void)
{
    struct instr_registry *registry = g_atomic_rc_box_new0(struct instr_registry);
    registry->strings = g_string_chunk_new(1024);
    for (int i = 0; i < OPPORTUNITY_COUNT; i++)
        append_opportunity(registry, opportunities[i]);
    return registry;
}

static void clear_registry(void *registry)
{
    g_string_chunk_free(((struct instr_registry *)registry)->strings);
}

void instr_registry_free(struct instr_registry *registry)
{
    if (registry)
        g_atomic_rc_box_release_full(registry, clear_registry);
}

static const char *copy_string(struct instr_registry *registry, const char *text)
{
    return g_string_chunk_insert(registry->strings, text ? text : "");
}

/* The index of the opportunity called `name`, or -1. */
static int find_opportunity(const struct instr_registry *registry, const char *name)
{
    for (int i = 0; i < registry->opportunity_count; i++)
        if (g_strcmp0(registry->opportunities[i].name, name) == 0)
            return i;
    return -1;
}

static bool is_identifier(const char *name)
{
    return name && g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*\\z", name, 0, 0);
}

/* Returns why `definition` is invalid, or NULL. */
static const char *validate_opportunity(const struct instr_registry *registry,
                                        const struct instr_opportunity *definition)
{
    if (!is_identifier(definition->name))
        return "name is not a C identifier";
    if (g_str_has_suffix(definition->name, "_ind"))
        return "the suffix _ind is reserved for indirect hooks";
    if (find_opportunity(registry, definition->name) >= 0)
        return "name is already in use";
    if (!definition->matches)
        return "matches is NULL";
    if (!definition->pre && !definition->post)
        return "pre and post are both false";
    return registry->opportunity_count == MAX_OPPORTUNITIES
               ? "the registry has the maximum number of opportunities"
               : NULL;
}

bool instr_registry_add_opportunity(struct instr_registry *registry,
                                    const struct instr_opportunity *definition,
                                    const struct instr_reporter *reporter)
{
    const char *error = validate_opportunity(registry, definition);
    if (error)
        return log_error(&(struct log){.reporter = reporter}, "cannot add opportunity '%s': %s",
                         definition->name ? definition->name : "", error);
    append_opportunity(registry,
                       (struct opportunity){
                           .name = copy_string(registry, definition->name),
                           .scope = SCOPE_INSTRUCTION,
                           .positions = {definition->pre, definition->post},
                           .description = copy_string(registry, definition->description),
                           /* `unreachable` has just the arguments that all opportunities share. */
                           .arguments = opportunities[OP_UNREACHABLE].arguments,
                           .custom = {.matches = definition->matches, .data = definition->data},
                       });
    return true;
}

static int count_arguments(const struct opportunity *opportunity)
{
    int count = 0;
    while (opportunity->arguments[count].name)
        count++;
    return count;
}

/* These three return why `definition` is invalid, or NULL. */

static const char *validate_callbacks(const struct instr_argument *definition)
{
    bool is_string = definition->type == INSTR_ARGUMENT_STRING;
    if ((unsigned)definition->type > INSTR_ARGUMENT_ANY)
        return "type is not an instr_argument_type";
    if (!!definition->get_number + !!definition->get_string + !!definition->get_value +
            !!definition->build_value !=
        1)
        return "exactly one of get_number, get_string, get_value and build_value must be set";
    if (is_string != !!definition->get_string)
        return "get_string and INSTR_ARGUMENT_STRING require each other";
    if (definition->get_number && definition->type > INSTR_ARGUMENT_INT64)
        return "get_number requires an integer type";
    return NULL;
}

static const char *validate_replacement(const struct opportunity *opportunity,
                                        const struct instr_argument *definition)
{
    if (!definition->replace_in_pre && !definition->replace_in_post)
        return NULL;
    if (!definition->get_value && !definition->build_value)
        return "replacement requires get_value or build_value";
    if (definition->replace_in_pre && (definition->post_only || !opportunity->positions[PRE]))
        return "replace_in_pre is set, but the argument does not exist in pre";
    if (definition->replace_in_post && !opportunity->positions[POST])
        return "replace_in_post is set, but the opportunity has no post position";
    bool can_be_result = opportunity->scope == SCOPE_INSTRUCTION && definition->get_value &&
                         !definition->replace_in_pre;
    return definition->set_value || can_be_result ? NULL : "replacement requires set_value";
}

static const char *validate_argument(const struct opportunity *opportunity,
                                     const struct instr_argument *definition)
{
    /* Config keys, and a name that makes the planner treat the site as a memory access. */
    static const char *const reserved[] = {"enabled", "filter", "base_pointer_info", NULL};
    if (!is_identifier(definition->name))
        return "name is not a C identifier";
    if (argument_find(opportunity->arguments, definition->name) ||
        argument_find(site_properties, definition->name) ||
        g_strv_contains(reserved, definition->name))
        return "name is already in use";
    if (definition->post_only && !opportunity->positions[POST])
        return "post_only is set, but the opportunity has no post position";
    if (count_arguments(opportunity) == MAX_ARGUMENTS - 1)
        return "the opportunity has the maximum number of arguments";
    const char *error = validate_callbacks(definition);
    return error ? error : validate_replacement(opportunity, definition);
}

static unsigned get_traits(const struct instr_argument *definition)
{
    return EXTENSION | (definition->post_only ? POST_ONLY : 0) |
           (definition->replace_in_pre ? REPLACE_IN_PRE : 0) |
           (definition->replace_in_post ? REPLACE_IN_POST : 0) |
           (definition->type == INSTR_ARGUMENT_ANY ? MAY_BE_INDIRECT : 0);
}

bool instr_registry_add_argument(struct instr_registry *registry, const char *opportunity,
                                 const struct instr_argument *definition,
                                 const struct instr_reporter *reporter)
{
    static const enum argument_type types[] = {
        [INSTR_ARGUMENT_INT8] = ARG_I8,       [INSTR_ARGUMENT_INT32] = ARG_I32,
        [INSTR_ARGUMENT_INT64] = ARG_I64,     [INSTR_ARGUMENT_POINTER] = ARG_POINTER,
        [INSTR_ARGUMENT_STRING] = ARG_STRING, [INSTR_ARGUMENT_ANY] = ARG_I64};
    int index = find_opportunity(registry, opportunity);
    const char *error = index < 0 ? "no such opportunity"
                                  : validate_argument(&registry->opportunities[index], definition);
    if (error)
        return log_error(&(struct log){.reporter = reporter},
                         "cannot add argument '%s' to '%s': %s",
                         definition->name ? definition->name : "", opportunity, error);
    int count = count_arguments(&registry->opportunities[index]);
    struct instr_argument *copy = &registry->custom_arguments[index][count];
    *copy = *definition;
    copy->name = copy_string(registry, definition->name);
    copy->description = copy_string(registry, definition->description);
    registry->arguments[index][count] = (struct argument){.name = copy->name,
                                                          .type = types[copy->type],
                                                          .traits = get_traits(copy),
                                                          .description = copy->description};
    return true;
}
