/* Writes stubs. One of them:
 *
 *     int64_t __instrumentor_pre_alloca(int64_t size, int32_t id)
 *     {
 *         printf("alloca pre -- size: %" PRId64 ", id: %" PRId32 "\n", size, id);
 *         return size;
 *     } */
#include "pass/sinks/hooks/stubs.h"

#include "pass/sinks/hooks/generated_file.h"
#include "pass/sinks/hooks/signature.h"
#include "pass/support/output_file.h"

/* The text of the generated header. */
static const char header[] = {
#embed "runtime_header.h"
    , 0};

static const char open_error_prefix[] = "failed to open instrumentor stub runtime file for writing";

/* The conversion, and the C expression that it prints, in which $ is the parameter. */
struct print_format {
    const char *conversion, *expression;
};

static struct print_format get_print_format(const struct parameter *parameter)
{
    static const struct print_format by_type[] = {
        [ARG_I8] = {"%d", "$"},
        [ARG_I32] = {"%\" PRId32 \"", "$"},
        [ARG_I64] = {"%\" PRId64 \"", "$"},
        [ARG_POINTER] = {"%p", "$"},
        [ARG_STRING] = {"%s", "$ ? $ : \"(null)\""},
        [ARG_PACK] = {"[value pack at %p]", "$"},
    };
    if (parameter->passing == BY_SLOT)
        return (struct print_format){"%p", "(void *)$"};
    if (parameter->argument->traits & IS_TYPE_ID)
        return (struct print_format){"%s", "getLLVMTypeIDName($)"};
    return by_type[parameter->passing == SLOT_SIZE ? ARG_I32 : parameter->argument->type];
}

static void append_printf_call(GString *out, const struct hook *hook,
                               const struct signature *signature)
{
    g_autoptr(GString) values = g_string_new(NULL);
    g_string_append_printf(out, "    printf(\"%s %s -- ", hook->opportunity->name,
                           position_names[hook->position]);
    for (unsigned i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        struct print_format print_format = get_print_format(parameter);
        g_autofree char *name = parameter_format_name(parameter);
        g_string_append_printf(out, "%s%s: %s", i ? ", \"\n           \"" : "",
                               parameter->passing == BY_SLOT ? parameter->argument->name : name,
                               print_format.conversion);
        g_string_append_printf(values, ",\n           %s", print_format.expression);
        g_string_replace(values, "$", name, 0);
    }
    g_string_append_printf(out, "\\n\"%s);\n", values->str);
}

/* In the table, a pack's count is the row before it. */
static void append_pack_loop(GString *out, const struct hook *hook, const struct argument *pack)
{
    const struct argument *count = pack - 1;
    if (hook_has_argument(hook, count))
        g_string_append_printf(
            out,
            "    ValuePackIterator entry;\n"
            "    initValuePackIterator(&entry, %s, (uint32_t)%s);\n"
            "    for (; entry.index < entry.count; nextValuePack(&entry))\n"
            "        printf(\"  [%%\" PRIu32 \"] type=%%s size=%%\" PRIu32 \" data=%%p\\n\", "
            "entry.index,\n"
            "               getLLVMTypeIDName((int32_t)getValuePackHeader(&entry).type_id),\n"
            "               getValuePackHeader(&entry).size, getValuePackData(&entry));\n",
            pack->name, count->name);
}

static void append_stub(GString *out, const char *prototype, const struct hook *hook,
                        enum hook_form form)
{
    struct signature signature;
    hook_get_signature(hook, form, &signature);
    g_string_append_printf(out, "\n%s\n{\n", prototype);
    append_printf_call(out, hook, &signature);
    for (unsigned i = 0; i < signature.count; i++)
        if (signature.parameters[i].argument->type == ARG_PACK)
            append_pack_loop(out, hook, signature.parameters[i].argument);
    if (signature.returned)
        g_string_append_printf(out, "    return %s;\n", signature.returned->name);
    g_string_append(out, "}\n");
}

/* `written` maps each hook's name to its prototype. */
static void append_hook(GString *out, const struct instr_config *config, const struct hook *hook,
                        GHashTable *written, struct log *log)
{
    for (enum hook_form form = FORM_DIRECT; hook->enabled && form < FORM_COUNT; form++) {
        if (!hook_has_form(hook, form))
            continue;
        char *name = hook_format_name(config, hook, form),
             *prototype = hook_format_prototype(config, hook, form);
        const char *earlier = g_hash_table_lookup(written, name);
        if (!earlier)
            append_stub(out, prototype, hook, form);
        else if (!g_str_equal(earlier, prototype))
            log_error(log,
                      "%s: an earlier config gives %s other parameters; set another runtime_prefix",
                      config->name, name);
        g_hash_table_insert(written, name, prototype);
    }
}

static char *format_stubs(struct instr_config *const *configs, size_t count,
                          const char *include_directive, struct log *log)
{
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GString *out = g_string_new("/* Hooks that print their arguments. */\n");
    g_string_append_printf(out,
                           "%s\n#include <inttypes.h>\n#include <stdio.h>\n\n"
                           "#ifdef __cplusplus\nextern \"C\" {\n#endif\n",
                           include_directive);
    for (size_t c = 0; c < count; c++) {
        if (!g_regex_match_simple("^[A-Za-z_$][A-Za-z0-9_$]*\\z", configs[c]->runtime_prefix, 0, 0))
            log_error(log, "%s: cannot write stubs: runtime_prefix '%s' is not a C identifier",
                      configs[c]->name, configs[c]->runtime_prefix);
        for (int i = 0; i < config_count_opportunities(configs[c]); i++)
            for (enum position position = PRE; position < POSITION_COUNT; position++)
                append_hook(out, configs[c], &configs[c]->hooks[i][position], written, log);
    }
    g_string_append(out, "\n#ifdef __cplusplus\n}\n#endif\n");
    return g_string_free(out, false);
}

static bool write_file(const struct generated_file *file, struct log *log)
{
    g_autoptr(GError) error = NULL;
    return generated_file_write(file, &error) ||
           log_error(log, "%s: %s", open_error_prefix, error->message);
}

/* For a request on the command line: writes both files, or neither. */
static bool write_requested_files(const struct generated_file *source,
                                  const struct generated_file *header_file, struct log *log)
{
    const struct generated_file *edited = source->state >= FILE_EDITED ? source : header_file;
    if (edited->state >= FILE_EDITED)
        return log_error(log,
                         "%s was edited or is not a generated file, so no stubs are written; "
                         "delete it or choose another name",
                         edited->path);
    return write_file(source, log) && write_file(header_file, log);
}

/* For runtime_stubs_file: an edited file is the user's runtime, and the compilation continues. */
static bool write_configured_files(const struct generated_file *source,
                                   const struct generated_file *header_file, struct log *log)
{
    const struct generated_file *files[] = {source, header_file};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (files[i]->state > FILE_EDITED)
            log_warning(log,
                        "%s was edited or is not a generated file, so it is not updated; delete it "
                        "or change runtime_stubs_file",
                        files[i]->path);
    if (source->state == FILE_FOREIGN || header_file->state == FILE_FOREIGN)
        return true;
    return write_file(source, log) && write_file(header_file, log);
}

typedef bool write_policy(const struct generated_file *source,
                          const struct generated_file *header_file, struct log *log);

static bool generate_stubs(struct instr_config *const *configs, size_t count, const char *path,
                           write_policy *write_files, struct log *log)
{
    bool is_stdout = g_str_equal(path, "-");
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *dot = *name ? strrchr(name + 1, '.') : NULL;
    g_autofree char *header_path =
        g_strdup_printf("%.*s.h", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
    if (g_str_equal(header_path, path) || strpbrk(name, "\"\n"))
        return log_error(log, "%s: %s: name a C file, such as stubs.c", open_error_prefix, path);
    g_autofree char *include_directive =
        is_stdout ? g_strdup(header)
                  : g_strdup_printf("#include \"%s\"\n", header_path + (name - path));
    g_autofree char *text = format_stubs(configs, count, include_directive, log);
    if (log->failed)
        return false;
    if (is_stdout)
        return output_write(path, text, strlen(text), log);
    g_auto(generated_file) source = generated_file_inspect(path, text);
    g_auto(generated_file) header_file = generated_file_inspect(header_path, header);
    return write_files(&source, &header_file, log);
}

bool stubs_write(struct instr_config *const *configs, size_t count, const char *path,
                 struct log *log)
{
    return generate_stubs(configs, count, path, write_requested_files, log);
}

void stubs_write_configured(struct instr_config *const *configs, size_t count, struct log *log)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        char *path = configs[i]->runtime_stubs_file;
        if (!*path || !g_hash_table_add(paths, path))
            continue;
        g_autoptr(GPtrArray) sharing = g_ptr_array_new();
        for (size_t other = i; other < count; other++)
            if (g_str_equal(configs[other]->runtime_stubs_file, path))
                g_ptr_array_add(sharing, configs[other]);
        generate_stubs((struct instr_config **)sharing->pdata, sharing->len, path,
                       write_configured_files, log);
    }
}
