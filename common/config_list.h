/* The file that -instrumentor-read-config-paths-file names: one config path on each line. */
#ifndef INSTR_COMMON_CONFIG_LIST_H
#define INSTR_COMMON_CONFIG_LIST_H

#include <glib.h>

/* Returns the paths, resolved against the directory of `list_path`, or NULL if the file is
 * unreadable. The caller frees them. */
GStrv config_list_read(const char *list_path, GError **error);

#endif
