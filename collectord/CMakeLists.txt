# Each layer uses only those before it, and `decode` uses none.
foreach(layer base decode heap policy pipeline session server main)
  add_subdirectory(${layer})
endforeach()
