# The sources of common/ are compiled again, because the plugin needs an unsanitized copy.
instr_add_pass_layer(support
  SOURCES
    ../../common/config_list.c
    ../../common/error.c
    ../../common/json_file.c
    ../../common/text.c
    log.c
    output_file.c
  LIBRARIES instr_llvm PkgConfig::JSONC)
