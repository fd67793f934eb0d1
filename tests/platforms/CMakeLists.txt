# The pinned hash, for the compilers and systems that ./run cannot reach.
file(STRINGS pinned_hash hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pinned_hash)

function(spatiali_test_scene library)
  add_executable(${library}_scene scene.c)
  target_link_libraries(${library}_scene PRIVATE ${library} Threads::Threads)
  if(NOT MSVC)
    target_compile_options(${library}_scene PRIVATE -ffp-contract=off)
  endif()
  add_test(NAME "${library} gives the pinned hash" COMMAND ${library}_scene)
  set_tests_properties("${library} gives the pinned hash" PROPERTIES PASS_REGULAR_EXPRESSION "^${hash} ")
endfunction()

spatiali_test_scene(spatial_c)

if(MSVC)
  add_library(spatial_fp_fast STATIC "${implementation}")
  target_link_libraries(spatial_fp_fast PUBLIC spatial::spatial)
  target_compile_options(spatial_fp_fast PRIVATE /fp:fast)
  spatiali_test_scene(spatial_fp_fast)
endif()
