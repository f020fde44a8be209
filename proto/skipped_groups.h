/* On x86-64, an event group (groups.h) that begins during a long skip of sampling is skipped whole:
 * its steps subtract from the countdown once per basic block, and otherwise test a register. */
#ifndef INSTR_PROTO_SKIPPED_GROUPS_H
#define INSTR_PROTO_SKIPPED_GROUPS_H

enum {
    /* The progress of such a group. That of an open group is greater. */
    PROGRESS_SKIPPED = 1,
    /* A skip is long while the countdown is greater than this. A countdown that counts lost events
     * never is, so each of those events decrements it. */
    LONG_SKIP_THRESHOLD = 2048,
};

#endif
