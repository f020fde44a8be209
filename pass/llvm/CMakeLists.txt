instr_add_llvm_wrapper(instr_shim shim.cpp)
instr_add_pass_layer(llvm
  SOURCES
    $<TARGET_OBJECTS:instr_shim>
    ir_file.c
    values.c
  LAYERS support)
