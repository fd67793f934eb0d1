set(examples "${PROJECT_SOURCE_DIR}/examples")
set(here "${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(spatial_points_test points_test.c)
target_link_libraries(spatial_points_test PRIVATE spatial_points)
add_test(NAME examples.points COMMAND spatial_points_test)

add_test(NAME examples.demo COMMAND "${here}/demo" $<TARGET_FILE:spatial_demo> $<BOOL:${ASSIMP_LIBRARY}>)
add_test(NAME examples.pipes COMMAND "${here}/pipes" $<TARGET_FILE:spatial_pipes>)

if(TARGET spatial_entt)
  add_test(NAME examples.entt COMMAND "${here}/entt" $<TARGET_FILE:spatial_entt>)
endif()
if(TARGET spatial_boids)
  add_test(NAME examples.boids.picture COMMAND "${here}/boids_picture" $<TARGET_FILE:spatial_boids>)
endif()

# The rest run inside other people's programs and drivers, which the sanitizers do not support.
if(SPATIALI_SANITIZE)
  return()
endif()

find_program(XVFB_RUN xvfb-run)
find_program(XDOTOOL xdotool)
if(TARGET spatial_boids AND XVFB_RUN AND XDOTOOL)
  add_test(NAME examples.boids.window COMMAND "${XVFB_RUN}" --auto-servernum "--server-args=-screen 0 1600x640x24"
    "${here}/boids_window" $<TARGET_FILE:spatial_boids>)
  set_tests_properties(examples.boids.window PROPERTIES TIMEOUT 300)
else()
  spatiali_leave_out("the test of the boids' window" "Xvfb and xdotool")
endif()

add_executable(spatial_layouts layouts.c)
target_link_libraries(spatial_layouts PRIVATE spatial::spatial)
set(layouts "${CMAKE_CURRENT_BINARY_DIR}/layouts.txt")
add_custom_command(TARGET spatial_layouts POST_BUILD COMMAND spatial_layouts > "${layouts}")

find_program(LUAJIT luajit)
if(LUAJIT)
  set(luajit "${CMAKE_COMMAND}" -E env "SPATIAL_LIBRARY=$<TARGET_FILE:spatial_shared>"
    "LUA_PATH=${examples}/lua/?.lua" "${LUAJIT}")
  add_test(NAME examples.lua.answers COMMAND ${luajit} "${PROJECT_SOURCE_DIR}/bindings/lua/tests/spatial_index_test.lua")
  add_test(NAME examples.lua.layouts COMMAND ${luajit} "${here}/lua_layouts.lua" "${layouts}")
else()
  spatiali_leave_out("the Lua example" LuaJIT)
endif()

find_program(MCS mcs)
find_program(MONO mono)
if(MCS AND MONO)
  set(crowd "${examples}/csharp/Spatial.cs" "${examples}/csharp/NeighborSearch.cs" "${examples}/csharp/Crowd.cs")
  add_custom_command(OUTPUT Crowd.exe CrowdTest.exe
    COMMAND "${MCS}" -unsafe -warnaserror -out:Crowd.exe ${crowd}
    COMMAND "${MCS}" -unsafe -warnaserror -out:CrowdTest.exe -r:Crowd.exe "${here}/CrowdTest.cs"
    DEPENDS ${crowd} CrowdTest.cs)
  add_custom_target(spatial_csharp ALL DEPENDS Crowd.exe CrowdTest.exe)
  set(mono "${CMAKE_COMMAND}" -E env "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:spatial_shared>"
    "DYLD_LIBRARY_PATH=$<TARGET_FILE_DIR:spatial_shared>" "${MONO}")
  add_test(NAME examples.csharp.answers COMMAND ${mono} CrowdTest.exe "${layouts}")
  add_test(NAME examples.csharp.crowd COMMAND ${mono} Crowd.exe)
  set_tests_properties(examples.csharp.crowd PROPERTIES PASS_REGULAR_EXPRESSION
    "^In view: [0-9]+ matches, [1-9][0-9]* through the wall\nIn line of sight: [1-9][0-9]+ matches, 0 through the wall\n$")
else()
  spatiali_leave_out("the C# example" Mono)
endif()
