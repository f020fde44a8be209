#include "rtclient/base/settings.h"

#include "proto/endpoint.h"
#include "proto/records.h"
#include "rtclient/base/io.h"
#include "rtclient/base/system_call.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

extern void *__libc_stack_end;

static struct settings settings;

const struct settings *get_settings(void)
{
    return &settings;
}

/* Returns the value of `name`, or null if it is unset or empty or the process is privileged. */
static const char *get_environment_variable(const char *name)
{
    if (settings.is_privileged)
        return NULL;
    char **entry = environ;
    if (!entry) {
        /* Preinit functions run before libc sets `environ`. The initial stack holds argc, argv and
         * the environment. */
        const long *argc = __libc_stack_end;
        entry = (char **)(argc + *argc + 2);
    }
    for (size_t length = strlen(name); *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    return NULL;
}

/* Returns the index of the value of the variable `name` in the null-terminated `choices`. Returns 0
 * if it is unset, or, after a warning of `problem`, if it has another value. */
static int parse_choice(const char *name, const char *const *choices, const char *problem)
{
    const char *value = get_environment_variable(name);
    for (int i = 0; value && choices[i]; i++)
        if (!strcmp(value, choices[i]))
            return i;
    if (value)
        print_variable_warning(name, value, problem);
    return 0;
}

/* Makes a relative `path` absolute, because the program may change its directory before it
 * reconnects. Returns false if `path` is too long. */
static bool set_socket_path(const char *path)
{
    char absolute[sizeof settings.socket.sun_path];
    size_t size = strlen(path) + 1;
    long directory_size = *path == '/' ? 0 : SYS(getcwd, absolute, sizeof absolute);
    if (directory_size <= 0 || directory_size + size > sizeof absolute)
        return endpoint_set_path(&settings.socket, path);
    absolute[directory_size - 1] = '/';
    memcpy(absolute + directory_size, path, size);
    return endpoint_set_path(&settings.socket, absolute);
}

/* The kernel removes the counter from this list if it drifts or differs between cores. */
static bool is_tick_counter_reliable(void)
{
    char sources[128] = "";
    read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", sources,
              sizeof sources - 1);
#ifdef __x86_64__
    return strstr(sources, "tsc ");
#else
    return strstr(sources, "arch_sys_counter "); /* an emulator shows the host's "tsc" */
#endif
}

/* Converts a percentage to a weight: "2%" gives 50. Does not use strtod, which depends on the
 * program's locale. */
static uint32_t parse_sample_weight(const char *text)
{
    enum { MAX_LENGTH = 9 };
    if (!text)
        return 1;
    uint64_t digits = 0, scale = 100;
    const char *character = text;
    for (bool is_fraction = false; character - text < MAX_LENGTH; character++) {
        if (*character == '.' && !is_fraction) {
            is_fraction = true;
        } else if (*character >= '0' && *character <= '9') {
            digits = 10 * digits + (*character - '0');
            scale *= is_fraction ? 10 : 1;
        } else {
            break;
        }
    }
    if (!strcmp(character, "%") && digits <= scale && digits * MAX_SAMPLE_WEIGHT >= scale)
        return (scale + digits / 2) / digits;
    print_variable_warning("INSTR_SAMPLE", text,
                           "is not a percentage from 0.01% to 100%; recording every event");
    return 1;
}

void settings_load(void)
{
    settings.is_privileged = getauxval(AT_SECURE);
    const char *path = get_environment_variable("INSTR_SOCKET"),
               *label = get_environment_variable("INSTR_LABEL");
    settings.is_default_socket = !path;
    if (!path) {
        endpoint_set_default(&settings.socket, get_environment_variable("XDG_RUNTIME_DIR"),
                             SYS(geteuid));
    } else if (!set_socket_path(path)) {
        print_variable_warning("INSTR_SOCKET", path, "is longer than 107 bytes; not tracing");
        settings.socket.sun_path[0] = 0;
    }
    settings.on_full = parse_choice("INSTR_ON_FULL", (const char *[]){"auto", "wait", "drop", NULL},
                                    "is neither 'auto', 'wait' nor 'drop'; using 'auto'");
    settings.use_ticks = !parse_choice("INSTR_CLOCK", (const char *[]){"auto", "monotonic", NULL},
                                       "is neither 'auto' nor 'monotonic'; using 'auto'") &&
                         is_tick_counter_reliable();
    settings.skips_states = parse_choice("INSTR_STATES", (const char *[]){"on", "off", NULL},
                                         "is neither 'on' nor 'off'; using 'on'");
    settings.awaits_modes = get_environment_variable("INSTR_RANDOM_MODES");
    settings.sample_weight = parse_sample_weight(get_environment_variable("INSTR_SAMPLE"));
    if (label)
        memcpy(settings.label, label, strnlen(label, sizeof settings.label - 1));
}
