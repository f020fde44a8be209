/* Paths of installed files and presets. A build tree has the layout of an install prefix. */
#ifndef INSTR_COMMON_PRESETS_H
#define INSTR_COMMON_PRESETS_H

#include <glib.h>

/* Returns `relative` under the parent of the executable's directory. The caller frees the path. */
char *get_installed_path(const char *relative);

#define DEFAULT_PRESET "calls"
#define PRESET_DIRECTORY "share/instr/configs"

/* Resolves config names to paths. A name is a path if it has a slash or a dot, is "-", or names a
 * file and no preset. Any other name must be that of a preset. `names` may be NULL. */
GStrv resolve_config_paths(char *const *names, GError **error);

#endif
