# Sets `result` to the folder that gives a compiler the SIMDe of SIMDE_INCLUDE_DIR. Where that is among the headers of
# a C library that is not the compiler's own, as /usr/include is to a cross compiler, it gets a copy of SIMDe alone.
function(spatiali_simde_path result)
  set(folder "${SIMDE_INCLUDE_DIR}")
  list(FIND CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES "${folder}" known_to_c)
  list(FIND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES "${folder}" known_to_cxx)
  if(EXISTS "${folder}/stdlib.h" AND known_to_c EQUAL -1 AND known_to_cxx EQUAL -1)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/spatial-simde")
    file(COPY "${SIMDE_INCLUDE_DIR}/simde/" DESTINATION "${folder}/simde" NO_SOURCE_PERMISSIONS)
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()
