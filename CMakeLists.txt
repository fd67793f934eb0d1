cmake_minimum_required(VERSION 3.16...3.31)

file(STRINGS spatial.h version_macros REGEX "^#define SPATIAL_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_macros}")
list(JOIN version_parts . version)
project(spatial VERSION ${version} DESCRIPTION "Exact neighbour search for games and simulations" LANGUAGES C)

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" top_level)
option(SPATIAL_BUILD_SHARED "Build spatial::shared, a shared library for other languages" OFF)
option(SPATIAL_INSTALL "Install the headers, the CMake package and spatial.pc" ${top_level})

set(testing OFF)
if(top_level)
  option(BUILD_TESTING "Build the tests, benchmarks and examples" ON)
  set(testing ${BUILD_TESTING})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()
if(testing)
  enable_language(CXX)
  enable_testing()
endif()
if(top_level)
  include(cmake/development.cmake)
endif()
include(cmake/dependencies.cmake)

add_library(spatial INTERFACE)
add_library(spatial::spatial ALIAS spatial)
target_include_directories(spatial INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
if(SIMDE_INCLUDE_DIR)
  target_include_directories(spatial SYSTEM INTERFACE "$<BUILD_INTERFACE:${SIMDE_INCLUDE_DIR}>")
endif()
if(UNIX)
  target_link_libraries(spatial INTERFACE m)
endif()

if(SPATIAL_BUILD_SHARED OR testing)
  add_library(spatial_shared SHARED cmake/spatial.c)
  add_library(spatial::shared ALIAS spatial_shared)
  target_link_libraries(spatial_shared PUBLIC spatial)
  target_compile_definitions(spatial_shared PRIVATE SPATIALI_EXPORT)
  set_target_properties(spatial_shared PROPERTIES
    OUTPUT_NAME spatial
    EXPORT_NAME shared
    C_VISIBILITY_PRESET hidden
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR})
  if(WIN32)
    set_target_properties(spatial_shared PROPERTIES PREFIX "") # spatial.dll, as LuaJIT and .NET expect
  endif()
endif()

if(SPATIAL_INSTALL)
  include(cmake/install.cmake)
endif()

if(top_level)
  # The implementation compiled as C, for the project's own programs.
  add_library(spatial_c STATIC EXCLUDE_FROM_ALL cmake/spatial.c)
  target_link_libraries(spatial_c PUBLIC spatial)
  set_target_properties(spatial_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
endif()

if(testing)
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(tests/examples)
  if(NOT SPATIALI_SANITIZE)
    add_subdirectory(bench)
    add_subdirectory(tests/docs)
    add_subdirectory(tests/packaging)
  endif()
elseif(top_level)
  add_subdirectory(examples EXCLUDE_FROM_ALL)
endif()
