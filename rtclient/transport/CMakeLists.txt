instr_add_runtime_layer(transport
  SOURCES connection.c mapping.c notices.c slot_memory.c
  DEPENDS instr_runtime_base)
