#include "cli/cc/default_clang.h"

const char default_clang[] = INSTR_CLANG;
