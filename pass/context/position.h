/* Whether instrumentation runs before or after its subject. */
#ifndef INSTR_PASS_CONTEXT_POSITION_H
#define INSTR_PASS_CONTEXT_POSITION_H

enum position { PRE, POST, POSITION_COUNT };

#endif
