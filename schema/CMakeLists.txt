# The SQL extension must use the SQLite of the program that loads it, because two copies of SQLite in
# one process break each other's file locks. A directory adds to this target each of its files that calls
# SQLite and that the extension needs; cli/sql compiles them a second time, to call the host's SQLite.
add_library(instr_sqlite_callers INTERFACE)

# Each layer uses only those before it.
foreach(layer format store reader analysis)
  add_subdirectory(${layer})
endforeach()
