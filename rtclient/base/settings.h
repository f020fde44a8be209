/* The runtime's settings, from the environment and the kernel. They are read once, and a forked
 * child inherits them. */
#ifndef INSTR_RTCLIENT_BASE_SETTINGS_H
#define INSTR_RTCLIENT_BASE_SETTINGS_H

#include <stdint.h>
#include <sys/un.h>

/* The values of INSTR_ON_FULL. */
enum on_full { ON_FULL_AUTO, ON_FULL_WAIT, ON_FULL_DROP };

struct settings {
    struct sockaddr_un socket; /* an empty path disables connecting */
    bool is_default_socket;
    bool is_privileged; /* setuid, setgid or file capabilities */
    enum on_full on_full;
    bool skips_states;      /* INSTR_STATES is "off" */
    bool awaits_modes;      /* for tests: INSTR_RANDOM_MODES is set */
    bool use_ticks;         /* timestamps come from read_ticks, not from CLOCK_MONOTONIC */
    uint32_t sample_weight; /* one in `sample_weight` events is recorded */
    char label[256];
};

/* All signals must be blocked. */
void settings_load(void);
const struct settings *get_settings(void);

#endif
