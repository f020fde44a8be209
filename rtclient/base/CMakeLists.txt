instr_add_runtime_layer(base
  SOURCES clock.c descriptor.c identity.c io.c segmented_array.c settings.c unwind_rules.c unwinder.c
  DEPENDS instr_wire_proto)
