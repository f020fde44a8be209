instr_add_pass_layer(hooks
  SOURCES
    balanced_exits.c
    defined_values.c
    generated_file.c
    hooks.c
    link.c
    pack.c
    runtime_scan.c
    runtime_sharing.c
    runtime_symbols.c
    shadows.c
    signature.c
    signature_check.c
    sink.c
    stubs.c
  LAYERS core)
