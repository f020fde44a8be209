/* The compiler that runs without --instr-clang: the only difference between instr-cc and instr-c++.
 */
#ifndef INSTR_CLI_CC_DEFAULT_CLANG_H
#define INSTR_CLI_CC_DEFAULT_CLANG_H

extern const char default_clang[];

#endif
