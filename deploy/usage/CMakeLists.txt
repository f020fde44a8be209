# Makes a program's manual page and completions from its --help, and installs them.
function(instr_install_usage program component)
  set(script_directory ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/usage/${program})
  file(GLOB presets ${PROJECT_SOURCE_DIR}/configs/*.json)
  set(scripts generate table.awk man.awk completion.bash completion.zsh)
  list(TRANSFORM scripts PREPEND ${script_directory}/)
  add_custom_command(
    OUTPUT ${stem}.1.gz ${stem}.bash ${stem}.zsh
    COMMAND ${script_directory}/generate $<TARGET_FILE:${program}> ${stem}
    DEPENDS ${program} ${presets} ${scripts}
    VERBATIM)
  add_custom_target(${program}_usage ALL DEPENDS ${stem}.1.gz)
  set(install_options COMPONENT ${component} DESTINATION)
  install(FILES ${stem}.1.gz ${install_options} share/man/man1)
  install(FILES ${stem}.bash RENAME ${program} ${install_options} share/bash-completion/completions)
  install(FILES ${stem}.zsh RENAME _${program} ${install_options} share/zsh/site-functions)
endfunction()
