/* push: runs instr-push, because linking libcurl would slow the start of every other command. */
#include "cli/push/identity.h"

const struct command push_command = {PUSH_IDENTITY, .program = "libexec/instr/instr-push"};
