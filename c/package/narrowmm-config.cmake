# Defines narrowmm::narrowmm, the shared library, and narrowmm::static.

if(TARGET narrowmm::narrowmm)
  return()
endif()

get_filename_component(_narrowmm_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(narrowmm::narrowmm SHARED IMPORTED)
set_target_properties(narrowmm::narrowmm PROPERTIES
  IMPORTED_LOCATION "${_narrowmm_root}/lib/libnarrowmm.so.0"
  IMPORTED_SONAME libnarrowmm.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${_narrowmm_root}/include")

add_library(narrowmm::static STATIC IMPORTED)
set_target_properties(narrowmm::static PROPERTIES
  IMPORTED_LOCATION "${_narrowmm_root}/lib/libnarrowmm.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_narrowmm_root}/include"
  INTERFACE_LINK_LIBRARIES "-pthread;m")

unset(_narrowmm_root)
