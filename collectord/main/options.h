/* instrd's settings, from the command line over a config file. */
#ifndef INSTR_COLLECTORD_MAIN_OPTIONS_H
#define INSTR_COLLECTORD_MAIN_OPTIONS_H

#include "collectord/session/collector.h"

struct options {
    char **command; /* of `instrd run`; null for the daemon */
    char *db, *socket, *group, *label;
    struct collector_settings collector; /* but for its socket_path and private_run */
};

/* `options` needs clearing whatever this returns. --help and --version print and exit. */
bool options_parse(struct options *options, char **argv, GError **error);
void options_clear(struct options *options);

#endif
