set(directory ${PROJECT_BINARY_DIR}/share/instr/configs)
file(GLOB presets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.json)
list(REMOVE_ITEM presets instrd.json)
foreach(preset ${presets})
  add_custom_command(OUTPUT ${directory}/${preset} DEPENDS ${preset} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${preset} ${directory}/${preset})
endforeach()
list(TRANSFORM presets PREPEND ${directory}/)
add_custom_target(instr_presets ALL DEPENDS ${presets})
