#include "common/paths.h"

#include "proto/endpoint.h"

#include <glib.h>
#include <unistd.h>

char *get_default_store_path(void)
{
    const char *variable = g_getenv("INSTR_DB");
    if (variable && *variable)
        return g_strdup(variable);
    return g_build_filename(g_get_user_data_dir(), "instr", "instr.db", NULL);
}

char *get_default_socket_path(bool *is_standard)
{
    const char *variable = g_getenv("INSTR_SOCKET");
    *is_standard = !variable || !*variable;
    struct sockaddr_un address;
    endpoint_set_default(&address, g_getenv("XDG_RUNTIME_DIR"), geteuid());
    return g_strdup(*is_standard ? address.sun_path : variable);
}
