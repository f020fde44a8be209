/* What recording costs a traced thread on this machine. The times of a core cycle and of a clock
 * read are measured; the number of cycles that each kind of record takes is a constant. So these
 * are estimates. Any thread. */
#ifndef INSTR_COLLECTORD_BASE_RECORD_COSTS_H
#define INSTR_COLLECTORD_BASE_RECORD_COSTS_H

struct record_costs {
    double timed_ns, untimed_ns; /* of one entry or exit record */
    double checkpoint_ns;
    double counted_call_ns; /* of both the entry and the exit of a call that is only counted */
};

/* The first call calibrates, which takes about 0.1 ms. */
const struct record_costs *get_record_costs(void);

#endif
