instr_add_pass_layer(driver
  SOURCES
    instrument.c
    verification.c
  LAYERS hooks trace)
add_library(instr_pass ALIAS instr_pass_driver)
