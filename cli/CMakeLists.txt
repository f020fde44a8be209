# Each directory uses only those before it.
foreach(layer output fields framework export report sql push commands ctl cc)
  add_subdirectory(${layer})
endforeach()
