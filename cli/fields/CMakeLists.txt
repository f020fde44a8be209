add_library(instr_fields STATIC
  fields.c)
target_link_libraries(instr_fields PUBLIC instr_output instr_reader)
