/* A JSON file that users edit: strict syntax, a BOM allowed, and errors with line and column. */
#ifndef INSTR_COMMON_JSON_FILE_H
#define INSTR_COMMON_JSON_FILE_H

#include <glib.h>
#include <json.h>

enum { JSON_FILE_MAX_BYTES = 16 << 20 };

struct json_file {
    char *name;
    char *text; /* after the BOM */
    size_t size;
    json_object *root; /* always an object */
};

/* json_file_read and json_file_parse fill `file`, which the caller clears even on failure. The path
 * "-" is stdin. */
bool json_file_read(struct json_file *file, const char *path, GError **error);
bool json_file_parse(struct json_file *file, const char *name, const char *text, size_t size,
                     GError **error);
void json_file_clear(struct json_file *file);

/* "name:line:column" of the member that a NULL-terminated list of keys leads to. Takes time linear
 * in the file. The caller frees the result. */
char *json_file_locate(const struct json_file *file, const char *const *keys);
/* Returns a message for each duplicate key in an object, up to 20. The caller frees
 * the array. */
GPtrArray *json_file_find_duplicate_keys(const struct json_file *file);

#endif
