include(CheckCXXCompilerFlag)
find_package(Threads REQUIRED)

add_executable(spatial_bench
  chart.cpp grid.cpp index.cpp main.cpp operations.cpp report.cpp rivals.cpp scenes.cpp table.cpp workloads.cpp)
target_compile_features(spatial_bench PRIVATE cxx_std_17)
target_link_libraries(spatial_bench PRIVATE spatial_c benchmark::benchmark Threads::Threads)
set_source_files_properties(report.cpp PROPERTIES
  COMPILE_DEFINITIONS "COMPILER_NAME=\"${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}\"")

# The library is compiled as an engine ships it, at plain -O2. Its rivals get all that the compiler can give.
check_cxx_compiler_flag("-O3 -march=native" SPATIALI_HAS_MARCH_NATIVE)
if(SPATIALI_HAS_MARCH_NATIVE)
  set_source_files_properties(rivals.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
endif()

find_path(NANOFLANN_INCLUDE_DIR nanoflann.hpp DOC "The folder that holds nanoflann.hpp")
if(NANOFLANN_INCLUDE_DIR)
  target_include_directories(spatial_bench SYSTEM PRIVATE "${NANOFLANN_INCLUDE_DIR}")
  set_source_files_properties(rivals.cpp PROPERTIES COMPILE_DEFINITIONS WITH_NANOFLANN)
else()
  message(STATUS "nanoflann is not installed: the benchmarks will leave it out")
endif()

add_test(NAME "benchmarks run and agree with their rivals" COMMAND spatial_bench --smoke)
