foreach(way copy add_subdirectory fetch_content find_package pkg_config fetched_simde no_simd shared)
  add_test(NAME packaging.${way} COMMAND "${CMAKE_COMMAND}" -E env
    "CC=${CMAKE_C_COMPILER}" "SIMDE_INCLUDE_DIR=${SIMDE_INCLUDE_DIR}" "VERSION=${PROJECT_VERSION}"
    "${CMAKE_CURRENT_SOURCE_DIR}/run" ${way})
  set_tests_properties(packaging.${way} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
