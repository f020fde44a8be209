#include "cli/report/sections.h"

extern const struct command cache_command, heap_command, memory_command, sharing_command;
extern const struct command gaps_command, locks_command, top_command;

const struct section report_sections[] = {
    {"Flame graph", "Time by call stack, callers on top. Click a call to zoom in.", "function",
     "flame", .append = append_flame},
    {"Functions", "Click a heading to sort.", "function", "table", .append = append_rows,
     .command = &top_command},
    {"Latency",
     "Calls by duration. Both scales are logarithmic, so that one slow call shows; orange is past "
     "p99.",
     "function", "latencies", .append = append_latencies},
    {"Locks", "Who waited, and who held the lock. Stacks start with the innermost call.",
     "lock_wait", "table", .append = append_rows, .command = &locks_command},
    {"Leaks", "Blocks that were never freed, by the stack that made them.", "allocate", "table",
     .append = append_rows, .command = &heap_command, .arguments = (char *[]){"leaks", NULL}},
    {"Heap peak", "The bytes in use when there were most, by the stack that made them.", "allocate",
     "flame", .append = append_heap_peak},
    {"Heap over time", "The bytes in use, and the stack that holds most of them.", "allocate",
     "table", .append = append_rows, .command = &heap_command,
     .arguments = (char *[]){"timeline", NULL}},
    {"Allocations", "All blocks, by the stack that made them.", "allocate", "table",
     .append = append_rows, .command = &heap_command, .arguments = (char *[]){"allocations", NULL}},
    {"Short-lived blocks", "Blocks that their thread freed before it made another.", "allocate",
     "table", .append = append_rows, .command = &heap_command,
     .arguments = (char *[]){"temporary", NULL}},
    {"Memory", "Reads and writes by source line.", "store", "table", .append = append_rows,
     .command = &memory_command},
    {"Working set", "The bytes of the cache lines that each step touched.", "store", "table",
     .append = append_rows, .command = &memory_command, .arguments = (char *[]){"timeline", NULL}},
    {"Cache", "Misses by source line, in a model of the caches of the machine that made this page.",
     "store", "table", .append = append_rows, .command = &cache_command},
    {"Sharing", "Cache lines that several threads write.", "store", "table", .append = append_rows,
     .command = &sharing_command},
    {"Activity", "Events over time in each thread. Gaps are marked in red.", NULL, "activity",
     .append = append_activity},
    {"Gaps", "Stretches in which events were not recorded.", NULL, "table", .append = append_rows,
     .command = &gaps_command},
    {},
};
