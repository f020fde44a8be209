/* The parts of a thread's time that a query can select. */
#ifndef INSTR_SCHEMA_FORMAT_TIME_STATE_H
#define INSTR_SCHEMA_FORMAT_TIME_STATE_H

enum time_state { STATE_WALL, STATE_CPU, STATE_BLOCKED, STATE_RUNNABLE, STATE_COUNT };

/* Ends with null. */
static const char *const time_state_names[STATE_COUNT + 1] = {
    [STATE_WALL] = "wall",
    [STATE_CPU] = "cpu",
    [STATE_BLOCKED] = "blocked",
    [STATE_RUNNABLE] = "runnable",
};

#endif
