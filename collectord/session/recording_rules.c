#include "collectord/session/recording_rules.h"

#include "collectord/base/log.h"
#include "collectord/session/mapping.h"
#include "collectord/session/process.h"
#include "collectord/session/threads.h"
#include "common/demangle/function_match.h"
#include "proto/endpoint.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

void set_paused_flag(const char *socket_path, bool is_paused)
{
    g_autofree char *flag = g_strconcat(socket_path, ENDPOINT_PAUSED_SUFFIX, NULL);
    if (is_paused)
        mknod(flag, S_IFREG | 0600, 0);
    else
        unlink(flag);
}

void process_set_paused(struct process *process, bool is_paused)
{
    if (process_get_header(process))
        process_get_header(process)->paused = is_paused;
    process_check_initial_pause(process, false);
}

void process_check_initial_pause(struct process *process, bool is_ending)
{
    const struct mapping_header *header = process_get_header(process);
    if (!process->paused_since_ns || (!is_ending && header && header->paused))
        return;
    uint64_t end_ns =
        process->entry.ended_ns ? process->entry.ended_ns : process_get_now_ns(process);
    process_add_gap(process, 0, process->paused_since_ns, end_ns, 0, GAP_PAUSED);
    process->paused_since_ns = 0;
}

static void clear_rule(void *rule)
{
    g_free(((struct rule *)rule)->pattern);
}

GArray *rules_copy(const GArray *rules)
{
    GArray *copy = g_array_new(FALSE, FALSE, sizeof(struct rule));
    g_array_set_clear_func(copy, clear_rule);
    bool has_kind[RULE_TIME + 1] = {};
    for (size_t i = 0; rules && i < rules->len; i++) {
        struct rule rule = g_array_index(rules, struct rule, i);
        if ((has_kind[rule.kind] |= rule.is_on)) /* a leading rule that is off has no effect */
            rules_add(copy, rule);
    }
    return copy;
}

void rules_add(GArray *rules, struct rule rule)
{
    for (size_t i = rules->len; i--;) {
        const struct rule *earlier = &g_array_index(rules, struct rule, i);
        if (earlier->kind == rule.kind &&
            (!strcmp(rule.pattern, "*") || !strcmp(rule.pattern, earlier->pattern)))
            g_array_remove_index(rules, i);
    }
    rule.pattern = g_strdup(rule.pattern);
    g_array_append_val(rules, rule);
}

GStrv collector_format_rules(const struct collector *collector)
{
    static const char *const commands[][2] = {[RULE_DISABLE] = {"enable ", "disable "},
                                              [RULE_TIME] = {"time --off ", "time "}};
    g_autoptr(GArray) rules = rules_copy(collector->rules);
    GStrv texts = g_new0(char *, rules->len + 1);
    for (size_t i = 0; i < rules->len; i++) {
        const struct rule *rule = &g_array_index(rules, struct rule, i);
        texts[i] = g_strconcat(commands[rule->kind][rule->is_on], rule->pattern, NULL);
    }
    return texts;
}

static bool matches_function(const char *pattern, const Instr__SiteTable *table, size_t index)
{
    const Instr__Function *function = table->functions[index];
    return match_function(pattern, function->name, table->files[function->file]);
}

/* A table also lists functions that were inlined or skipped, and those have no calls to time. */
static bool matches_traced_function(const char *pattern, const Instr__SiteTable *table)
{
    for (size_t i = 0; i < table->n_sites; i++)
        if (table->layouts[table->sites[i]->layout]->role == INSTR__ROLE__ROLE_ENTER &&
            matches_function(pattern, table, table->sites[i]->function))
            return true;
    return false;
}

struct option_pattern {
    const char *option, *pattern;
};

static void add_option_pattern(GArray *patterns, const char *option, const char *pattern)
{
    struct option_pattern entry = {option, pattern};
    if (strcmp(pattern, "*") != 0)
        g_array_append_val(patterns, entry);
}

GArray *rules_list_option_patterns(const struct collector_settings *settings)
{
    GArray *patterns = g_array_new(FALSE, FALSE, sizeof(struct option_pattern));
    for (char **pattern = settings->timed_patterns; pattern && *pattern; pattern++)
        add_option_pattern(patterns, "--time", *pattern);
    for (size_t i = 0; i < settings->triggers->len; i++)
        add_option_pattern(patterns, "--snapshot-when",
                           g_array_index(settings->triggers, struct snapshot_trigger, i).pattern);
    return patterns;
}

void rules_note_matched_patterns(struct collector *collector, const struct module *module)
{
    GArray *patterns = collector->unmatched_patterns;
    for (size_t i = patterns->len; i--;)
        if (matches_traced_function(g_array_index(patterns, struct option_pattern, i).pattern,
                                    module->table))
            g_array_remove_index(patterns, i);
}

void collector_log_unmatched_patterns(struct collector *collector)
{
    GArray *patterns = collector->unmatched_patterns;
    for (size_t i = 0; i < patterns->len; i++) {
        const struct option_pattern *entry = &g_array_index(patterns, struct option_pattern, i);
        log_write_line(LOG_WARNING, "%s '%s' matches no traced function%s; * and ? are wildcards",
                       entry->option, entry->pattern,
                       collector->settings.private_run ? "" : " so far");
    }
    g_array_set_size(patterns, 0);
}

/* For each function of `table`, the last rule of `kind` that matches it, or null. The caller frees
 * the array. */
static const struct rule **find_matching_rules(const GArray *rules, enum rule_kind kind,
                                               const Instr__SiteTable *table)
{
    const struct rule **matches = g_new0(const struct rule *, table->n_functions);
    for (size_t rule_index = rules->len; rule_index--;) {
        const struct rule *rule = &g_array_index(rules, struct rule, rule_index);
        for (size_t i = 0; rule->kind == kind && i < table->n_functions; i++)
            if (!matches[i] && matches_function(rule->pattern, table, i))
                matches[i] = rule;
    }
    return matches;
}

/* Returns the disable bits up to the last site of `module`; or null, after rejecting `process`. */
static _Atomic uint32_t *map_disabled_sites(struct process *process,
                                            const struct loaded_module *module)
{
    _Atomic uint32_t *disabled_sites = mappings_map_disabled_sites(
        process->mappings, module->first_site + module->table->site_count);
    if (!disabled_sites) {
        g_autofree char *cause = g_strdup_printf(
            "cannot map the disable bits of the shared file: %s", g_strerror(errno));
        process_reject(process, cause);
    }
    return disabled_sites;
}

/* Adds the functions whose disable bits this or an earlier collector has set to
 * process->disabled_functions. They must be timed, because only a stub tests those bits. */
static void load_disabled_functions(struct process *process, const struct loaded_module *module)
{
    const _Atomic uint32_t *disabled_sites = map_disabled_sites(process, module);
    if (!disabled_sites)
        return;
    for (uint32_t i = 0, tag = module->first_site; i < module->table->site_count; i++, tag++) {
        if (!(disabled_sites[tag / 32] >> tag % 32 & 1))
            continue;
        uint64_t function = module->table->sites[i].function;
        g_hash_table_add(process->disabled_functions, (void *)function);
        if (module->table->sites[i].role == INSTR__ROLE__ROLE_ENTER)
            mode_decisions_pin(process->modes.decisions, function);
    }
    if (!process->disabled_since_ns && g_hash_table_size(process->disabled_functions))
        process->disabled_since_ns = process_get_now_ns(process);
}

void rules_record_disabled(struct process *process, uint64_t time_ns)
{
    if (!process->disabled_since_ns)
        return;
    threads_pop_disabled(process, MIN(time_ns, process->disabled_since_ns));
    process_add_gap(process, 0, process->disabled_since_ns, time_ns, 0, GAP_DISABLED);
    process->disabled_since_ns = MAX(time_ns, process->disabled_since_ns);
}

static void set_disable_bit(_Atomic uint32_t *disabled_sites, uint32_t tag, bool is_disabled)
{
    _Atomic uint32_t *word = &disabled_sites[tag / 32];
    uint32_t bit = UINT32_C(1) << tag % 32;
    if (is_disabled)
        *word |= bit;
    else
        *word &= ~bit;
}

static void apply_rules_to_sites(struct process *process, const struct loaded_module *loaded,
                                 GBytes *packed_table, GHashTable *matched_functions)
{
    _Atomic uint32_t *disabled_sites = map_disabled_sites(process, loaded);
    if (!disabled_sites)
        return;
    size_t size;
    const void *packed = g_bytes_get_data(packed_table, &size);
    g_autoptr(Module) module = module_parse(packed, size, NULL);
    const Instr__SiteTable *table = module->table;
    const GArray *rules = process->rules;
    const struct rule *last_rule = &g_array_index(rules, struct rule, rules->len - 1);
    g_autofree const struct rule **disable_rules = find_matching_rules(rules, RULE_DISABLE, table);
    g_autofree const struct rule **time_rules = find_matching_rules(rules, RULE_TIME, table);

    for (uint32_t i = 0; i < table->n_sites; i++) {
        const struct site *site = &loaded->table->sites[i];
        uint32_t function = table->sites[i]->function;
        const struct rule *disable_rule =
            role_has_property(site->role, ROLE_CAN_BE_DISABLED) ? disable_rules[function] : NULL;
        const struct rule *time_rule =
            site->role == INSTR__ROLE__ROLE_ENTER ? time_rules[function] : NULL;
        if (disable_rule)
            set_disable_bit(disabled_sites, loaded->first_site + i, disable_rule->is_on);
        if (time_rule && time_rule->is_on)
            mode_decisions_pin(process->modes.decisions, site->function);
        if (matched_functions && (disable_rule == last_rule || time_rule == last_rule))
            g_hash_table_add(matched_functions, (void *)site->function);
    }
}

void rules_apply(struct process *process, const struct loaded_module *module, GBytes *packed_table,
                 GHashTable *matched_functions)
{
    if (!process_get_header(process))
        return;
    if (process->rules->len)
        apply_rules_to_sites(process, module, packed_table, matched_functions);
    load_disabled_functions(process, module);
}

void rules_reload_disabled(struct process *process)
{
    g_hash_table_remove_all(process->disabled_functions);
    for (size_t i = 0; process_get_header(process) && i < process->modules.modules->len; i++)
        load_disabled_functions(process, module_map_get(&process->modules, i));
    if (!g_hash_table_size(process->disabled_functions))
        process->disabled_since_ns = 0;
    /* The stacks lack the open calls of the functions that are enabled again. */
    if (process_get_header(process))
        process_get_header(process)->stack_request_count++;
}
