/* The parts of instr-opt, each behind one option. */
#ifndef INSTR_PASS_OPT_H
#define INSTR_PASS_OPT_H

#include "pass/config/config.h"

/* sites.c: instruments the module, and returns a line or a JSON object for each site that the
 * configs ask for; NULL after an error. The caller frees it. */
char *list_sites(LLVMModuleRef module, struct instr_options options, bool as_json);

/* growth.c: rewrites the module, prints each function's sites and size, and reverts. */
void report_growth(LLVMModuleRef module, struct instr_options options, struct log *log);

/* wizard.c: edits `config` interactively on stdin and stdout, and saves it to `path`. */
void run_wizard(struct instr_config *config, const char *path, struct log *log);

/* schema.c and reference.c: the table as a JSON Schema and as Markdown. The caller frees them. */
char *generate_config_schema(void);
char *generate_reference_page(void);

#endif
