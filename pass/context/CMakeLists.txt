instr_add_pass_layer(context
  SOURCES
    builder.c
    function_state.c
    insertion_points.c
    pass.c
    slots.c
  LAYERS knowledge verifier)
