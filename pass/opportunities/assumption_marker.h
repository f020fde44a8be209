/* The call that core/assumptions.c inserts where an assumption is violated. */
#ifndef INSTR_PASS_OPPORTUNITIES_ASSUMPTION_MARKER_H
#define INSTR_PASS_OPPORTUNITIES_ASSUMPTION_MARKER_H

#define VIOLATION_MARKER "instr.broken_promise"
/* A string attribute of the call: the symbol of the callee whose parameter or result has the
 * assumption. */
#define MARKER_CALLEE "instr-callee"

enum { MARKER_KIND, MARKER_PARAMETER, MARKER_ALIGNMENT, MARKER_OFFSET, MARKER_SAMPLE };

#endif
