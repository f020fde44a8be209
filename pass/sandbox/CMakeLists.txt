instr_add_pass_layer(sandbox
  SOURCES
    base.c
    edit.c
    gep.c
    sandbox.c
    snapshot.c
  LAYERS llvm)
