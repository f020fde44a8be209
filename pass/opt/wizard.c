/* instr-opt --wizard: a fixed list of steps, of which those that do not apply are skipped.
 * Each answer edits the config at once, so what is not answered stays as it was read. */
#include "pass/opt/opt.h"
#include "pass/opt/prompt.h"
#include "pass/sinks/hooks/stubs.h"

#include <stdio.h>

struct wizard {
    struct instr_config *config;
    char *path;
    bool shares_settings; /* one answer serves an opportunity's pre and post hooks */
    bool stubs;           /* whether to write stubs with the config */
    uint32_t chosen;      /* a bit for each opportunity */
};

struct step {
    enum reply (*prompt)(struct wizard *wizard, const struct step *step);
    bool (*is_applicable)(const struct wizard *wizard, const struct step *step); /* NULL: always */
    const struct setting *setting;
    struct hook *hook;
};

static struct hook *get_opposite_hook(const struct wizard *wizard, const struct hook *hook)
{
    return &wizard->config->hooks[hook->opportunity - opportunities][!hook->position];
}

static enum reply prompt_opportunities(struct wizard *wizard, const struct step *)
{
    struct menu menu = {};
    uint32_t before = 0;
    for (unsigned i = 0; i < OPPORTUNITY_COUNT; i++) {
        const struct hook *hooks = wizard->config->hooks[i];
        menu.names[i] = opportunities[i].name;
        menu.descriptions[i] = opportunities[i].description;
        before |= (uint32_t)(hooks[PRE].enabled || hooks[POST].enabled) << i;
    }
    wizard->chosen = before;
    enum reply reply = prompt_menu("What do you want to instrument?", &menu, &wizard->chosen);
    for (unsigned i = 0; i < OPPORTUNITY_COUNT; i++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            if ((before ^ wizard->chosen) >> i & 1)
                wizard->config->hooks[i][position].enabled =
                    wizard->chosen >> i & 1 && opportunities[i].positions[position];
    return reply;
}

static enum reply prompt_shared_settings(struct wizard *wizard, const struct step *)
{
    return prompt_boolean("\nSet pre and post hooks alike?", &wizard->shares_settings);
}

static enum reply prompt_list(const char *name, GPtrArray *list)
{
    g_autoptr(GString) current = g_string_new(NULL);
    for (unsigned i = 0; i < list->len; i++)
        g_string_append_printf(current, "%s%s", i ? ", " : "", (char *)list->pdata[i]);
    g_autofree char *answer = NULL;
    enum reply reply = prompt_text(name, current->str, &answer);
    if (reply == REPLY_GIVEN) {
        g_auto(GStrv) entries = g_strsplit(answer, ",", 0);
        g_ptr_array_set_size(list, 0);
        for (char **entry = entries; *entry; entry++)
            g_ptr_array_add(list, g_strdup(g_strstrip(*entry)));
    }
    return reply;
}

static enum reply prompt_setting(struct wizard *wizard, const struct step *step)
{
    const struct setting *setting = step->setting;
    void *field = G_STRUCT_MEMBER_P(wizard->config, setting->offset);
    printf("\n%s\n", setting->description);
    if (setting->type == SETTING_BOOLEAN)
        return prompt_boolean(setting->name, field);
    if (setting->type == SETTING_LIST)
        return prompt_list(setting->name, *(GPtrArray **)field);
    g_autofree char *answer = NULL;
    enum reply reply = prompt_text(setting->name, *(char **)field, &answer);
    g_autofree char *error = answer ? setting_assign(wizard->config, setting, answer) : NULL;
    return error ? reject_input("%s", error) : reply;
}

static bool has_two_positions(const struct wizard *wizard, const struct step *step)
{
    const struct opportunity *opportunity = step->hook->opportunity;
    return !wizard->shares_settings && wizard->chosen >> (opportunity - opportunities) & 1 &&
           opportunity->positions[PRE] && opportunity->positions[POST];
}

static enum reply prompt_enabled(struct wizard *, const struct step *step)
{
    struct hook *hook = step->hook;
    g_autofree char *text = g_strdup_printf(
        "\nCall a %s hook for %s?", position_names[hook->position], hook->opportunity->name);
    return prompt_boolean(text, &hook->enabled);
}

static bool has_shared_settings(const struct wizard *wizard, const struct hook *hook)
{
    return wizard->shares_settings && get_opposite_hook(wizard, hook)->enabled;
}

/* If the pre and post hooks share their settings, only the post hook's steps run. */
static bool should_configure_hook(const struct wizard *wizard, const struct step *step)
{
    const struct hook *hook = step->hook;
    return hook->enabled && (hook->position == POST || !has_shared_settings(wizard, hook));
}

/* The hooks that a step configures; ends with NULL. */
struct hook_group {
    struct hook *hooks[POSITION_COUNT + 1];
};

static struct hook_group get_hook_group(const struct wizard *wizard, const struct step *step)
{
    struct hook *hook = step->hook;
    return (struct hook_group){
        {hook, has_shared_settings(wizard, hook) ? get_opposite_hook(wizard, hook) : NULL}};
}

static char *format_title(const char *topic, struct hook_group hook_group)
{
    const struct hook *hook = hook_group.hooks[0];
    return g_strdup_printf("%s of %s (%s)", topic, hook->opportunity->name,
                           hook_group.hooks[1] ? "pre and post" : position_names[hook->position]);
}

/* The bit mask of the arguments that `hook` can take or, with `replacing`, can replace. */
static uint32_t get_selectable_arguments(const struct hook *hook, bool replacing)
{
    uint32_t selectable = 0;
    for (const struct argument *argument = hook->opportunity->arguments; argument->name; argument++)
        if (replacing ? hook_has_argument(hook, argument) &&
                            argument_is_replaceable(argument, hook->position)
                      : argument_is_available(argument, hook->position))
            selectable |= argument_get_bit(hook->opportunity, argument);
    return selectable;
}

static enum reply prompt_argument_set(struct hook_group hook_group, bool replacing)
{
    const struct argument *arguments = hook_group.hooks[0]->opportunity->arguments;
    struct menu menu = {};
    uint32_t chosen = 0;
    for (struct hook **hook = hook_group.hooks; *hook; hook++) {
        chosen |= replacing ? (*hook)->replaced : (*hook)->arguments;
        for (int i = -1; (i = g_bit_nth_lsf(get_selectable_arguments(*hook, replacing), i)) >= 0;) {
            menu.names[i] = arguments[i].name;
            menu.descriptions[i] = arguments[i].description;
        }
    }
    g_autofree char *text =
        format_title(replacing ? "Replaced arguments" : "Arguments", hook_group);
    enum reply reply = prompt_menu(text, &menu, &chosen);
    for (struct hook **hook = hook_group.hooks; reply == REPLY_GIVEN && *hook; hook++) {
        *(replacing ? &(*hook)->replaced : &(*hook)->arguments) =
            chosen & get_selectable_arguments(*hook, replacing);
        (*hook)->replaced &= (*hook)->arguments;
    }
    return reply;
}

static enum reply prompt_arguments(struct wizard *wizard, const struct step *step)
{
    return prompt_argument_set(get_hook_group(wizard, step), false);
}

static bool can_replace_arguments(const struct wizard *wizard, const struct step *step)
{
    struct hook_group hook_group = get_hook_group(wizard, step);
    bool any = false;
    for (struct hook **hook = hook_group.hooks; *hook; hook++)
        any |= get_selectable_arguments(*hook, true) != 0;
    return any && should_configure_hook(wizard, step);
}

static enum reply prompt_replacements(struct wizard *wizard, const struct step *step)
{
    return prompt_argument_set(get_hook_group(wizard, step), true);
}

/* An unchanged filter is compiled again, since an argument that it tests may now be disabled. */
static enum reply prompt_filter(struct wizard *wizard, const struct step *step)
{
    struct hook_group hook_group = get_hook_group(wizard, step);
    const char *current = step->hook->filter_text;
    g_autofree char *text = format_title("\nFilter", hook_group), *answer = NULL;
    enum reply reply = prompt_text(text, current ? current : "", &answer);
    for (struct hook **hook = hook_group.hooks; reply <= REPLY_GIVEN && *hook; hook++) {
        if (answer) {
            g_free((*hook)->filter_text);
            (*hook)->filter_text = g_strdup(answer);
        }
        g_autofree char *error = hook_compile_filter(*hook);
        if (error)
            return reject_input("%s hook: %s", position_names[(*hook)->position], error);
    }
    return reply;
}

static enum reply confirm_overwrite(const char *path, enum reply reply)
{
    bool is_confirmed = false;
    if (reply > REPLY_GIVEN || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return reply;
    g_autofree char *text = g_strdup_printf("%s exists. Replace it?", path);
    reply = prompt_boolean(text, &is_confirmed);
    return is_confirmed || reply > REPLY_BACK ? reply : REPLY_REJECTED;
}

static enum reply prompt_path(struct wizard *wizard, const struct step *)
{
    char *answer = NULL;
    enum reply reply = prompt_text("\nSave as", wizard->path, &answer);
    if (answer) {
        g_free(wizard->path);
        wizard->path = answer;
    }
    g_autofree char *directory = g_path_get_dirname(wizard->path);
    if (reply <= REPLY_GIVEN && (!*wizard->path || !g_file_test(directory, G_FILE_TEST_IS_DIR)))
        return reject_input("'%s' is not a file in a directory that exists.", wizard->path);
    return confirm_overwrite(wizard->path, reply);
}

static char *get_stubs_path(const char *path)
{
    int stem = strlen(path) - (g_str_has_suffix(path, ".json") ? strlen(".json") : 0);
    return g_strdup_printf("%.*s_stubs.c", stem, path);
}

static enum reply prompt_stubs(struct wizard *wizard, const struct step *)
{
    g_autofree char *path = get_stubs_path(wizard->path);
    g_autofree char *text = g_strdup_printf("Write stubs to %s?", path);
    return prompt_boolean(text, &wizard->stubs);
}

static void add_step(GArray *steps, struct step step)
{
    g_array_append_val(steps, step);
}

static GArray *create_steps(struct instr_config *config)
{
    GArray *steps = g_array_new(false, false, sizeof(struct step));
    add_step(steps, (struct step){.prompt = prompt_opportunities});
    add_step(steps, (struct step){.prompt = prompt_shared_settings});
    for (const struct setting *setting = settings; setting->name; setting++)
        add_step(steps, (struct step){prompt_setting, .setting = setting});
    for (int i = 0; i < OPPORTUNITY_COUNT; i++) {
        for (enum position position = PRE; position < POSITION_COUNT; position++) {
            struct hook *hook = &config->hooks[i][position];
            add_step(steps, (struct step){prompt_enabled, has_two_positions, .hook = hook});
            add_step(steps, (struct step){prompt_arguments, should_configure_hook, .hook = hook});
            add_step(steps,
                     (struct step){prompt_replacements, can_replace_arguments, .hook = hook});
            add_step(steps, (struct step){prompt_filter, should_configure_hook, .hook = hook});
        }
    }
    add_step(steps, (struct step){.prompt = prompt_path});
    add_step(steps, (struct step){.prompt = prompt_stubs});
    return steps;
}

/* Returns the last reply. */
static enum reply run_steps(struct wizard *wizard)
{
    g_autoptr(GArray) steps = create_steps(wizard->config);
    enum reply reply = REPLY_KEPT;
    for (unsigned index = 0; index < steps->len && reply < REPLY_QUIT;) {
        const struct step *step = &g_array_index(steps, struct step, index);
        if (!step->is_applicable || step->is_applicable(wizard, step))
            reply = step->prompt(wizard, step);
        if (reply == REPLY_BACK)
            index -= index > 0;
        else
            index += reply != REPLY_REJECTED;
    }
    return reply;
}

void run_wizard(struct instr_config *config, const char *path, struct log *log)
{
    struct wizard wizard = {config, g_strdup(path), .shares_settings = true};
    puts("Enter keeps what is shown, - clears a text, b goes back and q quits without saving.");
    enum reply last = run_steps(&wizard);
    g_autofree char *saved = wizard.path, *stubs = get_stubs_path(saved);
    if (last == REPLY_ENDED)
        log_error(log, "the input ended before the last question; nothing is saved");
    if (last >= REPLY_QUIT || !configs_write(&config, 1, saved, log))
        return;
    printf("Saved %s\n", saved);
    if (wizard.stubs && stubs_write(&config, 1, stubs, log))
        printf("Saved %s\n", stubs);
}
