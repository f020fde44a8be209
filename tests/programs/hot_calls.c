/* A service with hot, rare and long functions. It executes one command per line of stdin, and
 * replies to each with a number. With -DPLUGIN, this file is a library for it to load. */
#include <instr.h>

#include <dlfcn.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))
enum { TOKENS_PER_REQUEST = 1000 };

static volatile long sink;

#ifdef PLUGIN

TRACED void run_plugin_step(void)
{
    sink++;
}

#else

static long sleep_ns, spin_ns; /* for the next call of read_byte */
static long stalled_ns;

INSTR_SKIP static long get_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

INSTR_SKIP static void stall_once(void)
{
    long start_ns = get_monotonic_ns();
    if (sleep_ns)
        usleep(sleep_ns / 1000);
    while (get_monotonic_ns() - start_ns < spin_ns)
        continue;
    sleep_ns = spin_ns = 0;
    stalled_ns = get_monotonic_ns() - start_ns;
}

TRACED void read_byte(void)
{
    if (sleep_ns | spin_ns)
        stall_once();
    sink++;
}

TRACED void parse_token(void)
{
    read_byte();
    sink++;
}

TRACED void count_request(void)
{
    sink++;
}

TRACED void handle_request(void)
{
    count_request();
    for (int i = 0; i < TOKENS_PER_REQUEST; i++)
        parse_token();
}

TRACED void compact_entry(void)
{
    sink--;
}

TRACED void catch_jump(void)
{
    jmp_buf target;
    if (!setjmp(target))
        longjmp(target, 1);
}

INSTR_SKIP static long catch_jumps(long count)
{
    for (long i = 0; i < count; i++)
        catch_jump();
    return count;
}

INSTR_SKIP static long serve_requests(long count)
{
    for (long i = 0; i < count; i++)
        handle_request();
    return count;
}

INSTR_SKIP static long compact_entries(long count)
{
    for (long i = 0; i < count; i++)
        compact_entry();
    return count;
}

/* Returns how long the one slow call took. The calls before it use up any that are timed only for
 * percentiles, and no record follows it until the next command. */
INSTR_SKIP static long serve_with_stall(long *duration_ns, long milliseconds)
{
    for (int i = 1; i < TOKENS_PER_REQUEST; i++)
        parse_token();
    *duration_ns = milliseconds * 1000000;
    parse_token();
    return stalled_ns;
}

INSTR_SKIP static long run_plugin(long step_count)
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    void (*run_step)(void) = (void (*)(void))dlsym(plugin, "run_plugin_step");
    for (long i = 0; i < step_count; i++)
        run_step();
    dlclose(plugin);
    return step_count;
}

INSTR_SKIP static long execute_command(const char *command, long number)
{
    if (!strcmp(command, "serve"))
        return serve_requests(number);
    if (!strcmp(command, "compact"))
        return compact_entries(number);
    if (!strcmp(command, "jump"))
        return catch_jumps(number);
    if (!strcmp(command, "sleep"))
        return serve_with_stall(&sleep_ns, number);
    if (!strcmp(command, "spin"))
        return serve_with_stall(&spin_ns, number);
    if (!strcmp(command, "plugin"))
        return run_plugin(number);
    if (!strcmp(command, "closefrom"))
        closefrom(STDERR_FILENO + 1);
    return 0;
}

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        char *rest = line, *command = strsep(&rest, " \n");
        printf("%ld\n", execute_command(command, rest ? strtol(rest, NULL, 10) : 0));
    }
    return 0;
}

#endif
