instr_add_pass_layer(verifier
  SOURCES
    registry.c
    targets.c
    verify.c
  LAYERS llvm)
