instr_add_pass_layer(core
  SOURCES
    assumptions.c
    attributes.c
    base_pointers.c
    function_selection.c
    kept_functions.c
    plan.c
    rewrite.c
    round.c
    site_placement.c
    startup.c
  LAYERS config)
