add_library(instr_common STATIC brackets.c command_line.c error.c paths.c presets.c text.c units.c)
target_link_libraries(instr_common PUBLIC PkgConfig::GLIB PRIVATE instr_wire_proto)

add_library(instr_json_file STATIC config_list.c json_file.c)
target_link_libraries(instr_json_file PUBLIC instr_common PkgConfig::JSONC)
