# Adapts the staged install trees to Debian's conventions.

# CPack makes the top-level directories with the builder's umask.
execute_process(COMMAND chmod -R a+rX,go-w ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)

# Under /usr, and only there, Debian's zsh looks in vendor-completions.
file(GLOB directories ${CPACK_TEMPORARY_DIRECTORY}/*/usr/share/zsh)
foreach(directory ${directories})
  file(RENAME ${directory}/site-functions ${directory}/vendor-completions)
endforeach()
