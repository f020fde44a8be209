add_library(instr_output STATIC
  cell.c
  grid.c
  output.c
  pending_file.c
  permissions.c
  quoting.c
  shorten.c
  table.c
  terminal.c)
target_link_libraries(instr_output PUBLIC instr_common m)
