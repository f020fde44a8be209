instr_add_pass_layer(config
  SOURCES
    config.c
    filter_evaluate.c
    filter_parse.c
    load.c
    read.c
    write.c
  LAYERS opportunities)
