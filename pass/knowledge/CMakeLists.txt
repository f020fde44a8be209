instr_add_pass_layer(knowledge
  SOURCES
    assumptions.c
    bundles.c
    implied.c
    map.c
    pointer_facts.c
    replace.c
    retain.c
    salvage.c
  LAYERS sandbox)
