/* instr-query: its commands, in the order of --help. NAME.c defines NAME_command. */
#include "cli/framework/main.h"

// clang-format off
#define COMMANDS(X) \
    X(runs) \
    X(top) \
    X(tree) \
    X(callers) \
    X(flame) \
    X(slow) \
    X(explain) \
    X(hist) \
    X(replay) \
    X(tail) \
    X(last) \
    X(events) \
    X(diff) \
    X(coverage) \
    X(counts) \
    X(assumptions) \
    X(suggest) \
    X(heap) \
    X(memory) \
    X(watch) \
    X(cache) \
    X(sharing) \
    X(annotate) \
    X(markers) \
    X(spans) \
    X(counters) \
    X(processes) \
    X(threads) \
    X(gaps) \
    X(snapshots) \
    X(skipped) \
    X(check) \
    X(sql) \
    X(locks) \
    X(report) \
    X(export) \
    X(extract) \
    X(push)
// clang-format on

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

int main(int, char **argv)
{
    static const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};
    return run_command_line(commands, argv);
}
