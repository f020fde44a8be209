/* Reads a JSON file with json-c, and finds the positions that json-c does not keep. */
#include "common/json_file.h"

#include "common/error.h"

#include <errno.h>
#include <stdio.h>

static char *format_position(const struct json_file *file, size_t offset)
{
    unsigned line = 1, column = 1;
    for (size_t i = 0; i < MIN(offset, file->size); i++) {
        if (file->text[i] == '\n') {
            line++;
            column = 1;
        } else if ((file->text[i] & 0xc0) != 0x80) {
            column++;
        }
    }
    return g_strdup_printf("%s:%u:%u", file->name, line, column);
}

static bool fail_at(const struct json_file *file, size_t offset, const char *cause, GError **error)
{
    g_autofree char *position = format_position(file, offset);
    return fail(error, "%s: malformed JSON: %s", position, cause);
}

static size_t skip_characters(const struct json_file *file, size_t offset, const char *characters)
{
    return offset + strspn(file->text + offset, characters);
}

bool json_file_parse(struct json_file *file, const char *name, const char *text, size_t size,
                     GError **error)
{
    static const char bom[] = {'\xef', '\xbb', '\xbf'};
    *file = (struct json_file){.name = g_strdup(name)};
    if (size > JSON_FILE_MAX_BYTES)
        return fail(error, "%s: the file is larger than %d MiB", name, JSON_FILE_MAX_BYTES >> 20);
    size_t start = size >= sizeof bom && memcmp(text, bom, sizeof bom) == 0 ? sizeof bom : 0;
    file->size = size - start;
    file->text = g_string_free(g_string_new_len(text + start, file->size), FALSE);

    const char *invalid;
    if (!g_utf8_validate_len(file->text, file->size, &invalid))
        return fail_at(file, invalid - file->text, "not UTF-8 text", error);

    json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    file->root = json_tokener_parse_ex(tokener, file->text, file->size + 1);
    enum json_tokener_error status = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (status != json_tokener_success)
        return fail_at(file, end, json_tokener_error_desc(status), error);
    if (!json_object_is_type(file->root, json_type_object))
        return fail_at(file, skip_characters(file, 0, " \t\r\n"), "expected an object", error);
    return true;
}

bool json_file_read(struct json_file *file, const char *path, GError **error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *stream = is_stdin ? stdin : fopen(path, "re");
    int cause = stream ? 0 : errno;
    /* One byte more than the limit, to detect a file that exceeds JSON_FILE_MAX_BYTES. */
    g_autofree char *text = g_malloc(JSON_FILE_MAX_BYTES + 1);
    size_t size = 0;
    if (stream) {
        size = fread(text, 1, JSON_FILE_MAX_BYTES + 1, stream);
        cause = ferror(stream) ? errno : 0;
        if (!is_stdin)
            fclose(stream);
    }
    if (cause) {
        *file = (struct json_file){0};
        return fail(error, "%s: %s", path, g_strerror(cause));
    }
    return json_file_parse(file, is_stdin ? "<stdin>" : path, text, size, error);
}

void json_file_clear(struct json_file *file)
{
    g_free(file->name);
    g_free(file->text);
    json_object_put(file->root);
    *file = (struct json_file){0};
}

/* Parses the value at `*offset`, and moves past it and the separator that follows. */
static json_object *read_value(const struct json_file *file, size_t *offset)
{
    json_tokener *tokener = json_tokener_new();
    json_object *value = json_tokener_parse_ex(tokener, file->text + *offset, file->size - *offset);
    *offset = skip_characters(file, *offset + json_tokener_get_parse_end(tokener), " \t\r\n:,");
    json_tokener_free(tokener);
    return value;
}

char *json_file_locate(const struct json_file *file, const char *const *keys)
{
    size_t member = 0, object = 0;
    for (; *keys; keys++) {
        size_t offset = skip_characters(file, object, " \t\r\n{");
        /* Of duplicate keys, the last one applies. */
        while (file->text[offset] == '"') {
            size_t start = offset;
            json_object *key = read_value(file, &offset);
            if (g_strcmp0(json_object_get_string(key), *keys) == 0) {
                member = start;
                object = offset;
            }
            json_object_put(key);
            json_object_put(read_value(file, &offset));
        }
    }
    return format_position(file, member);
}

static void find_duplicate_keys(const struct json_file *file, size_t object, GPtrArray *messages)
{
    enum { MAX_MESSAGES = 20 }; /* each takes a scan of the file to find its position */
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t offset = skip_characters(file, object, " \t\r\n{");
    while (file->text[offset] == '"' && messages->len < MAX_MESSAGES) {
        size_t start = offset;
        json_object *key = read_value(file, &offset);
        if (!key)
            return;
        const char *name = json_object_get_string(key);
        if (!g_hash_table_add(seen, g_strdup(name))) {
            g_autofree char *position = format_position(file, start);
            g_ptr_array_add(messages,
                            g_strdup_printf("%s: '%s' is repeated, and only its last value counts",
                                            position, name));
        }
        json_object_put(key);
        if (file->text[offset] == '{')
            find_duplicate_keys(file, offset, messages);
        json_object_put(read_value(file, &offset));
    }
}

GPtrArray *json_file_find_duplicate_keys(const struct json_file *file)
{
    GPtrArray *messages = g_ptr_array_new_with_free_func(g_free);
    find_duplicate_keys(file, 0, messages);
    return messages;
}
