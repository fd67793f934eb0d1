# Joins src/ into the two headers that users copy.
#   cmake -P cmake/headers.cmake                 writes them
#   cmake -DCHECK=ON -P cmake/headers.cmake      fails if they are out of date
#   cmake -DOUTPUT=dir -P cmake/headers.cmake    writes them elsewhere
cmake_minimum_required(VERSION 3.16)
get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
if(NOT OUTPUT)
    set(OUTPUT "${root}")
endif()

# The text of src/<name>, with each quoted include but that of the other header replaced by its file.
function(join name result)
    file(READ "${root}/src/${name}" text)
    string(REGEX MATCHALL "\n#include \"[a-z0-9_/]+\\.[ch]\"" includes "${text}")
    list(FILTER includes EXCLUDE REGEX "spatial_simd")
    foreach(line IN LISTS includes)
        string(REGEX REPLACE ".*\"(.*)\"" "\\1" part_name "${line}")
        join("${part_name}" part)
        string(REPLACE "${line}" "\n${part}" text "${text}")
    endforeach()
    string(REPLACE "\n\n\n" "\n\n" text "${text}")
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(emit name text)
    set(text "/* Generated from src/ by ./dev headers. Do not edit. */\n${text}")
    set(current "")
    if(EXISTS "${OUTPUT}/${name}")
        file(READ "${OUTPUT}/${name}" current)
    endif()
    if(current STREQUAL text)
        return()
    elseif(CHECK)
        message(FATAL_ERROR "${name} is out of date: run ./dev headers")
    endif()
    file(WRITE "${OUTPUT}/${name}" "${text}")
endfunction()

join(spatial.h main)
join(spatial_simd.h simd)

string(REGEX MATCHALL "#define (SPATIALI|spatiali)_[A-Za-z0-9_]+" macros "${main}${simd}")
list(REMOVE_DUPLICATES macros)
list(TRANSFORM macros REPLACE "#define" "#undef")
list(JOIN macros "\n" undefines)
string(REPLACE "/* @undefine private macros@ */" "${undefines}" main "${main}")

file(READ "${root}/LICENSE" license)
string(REPLACE "@license@\n" "${license}" main "${main}")

emit(spatial.h "${main}")
emit(spatial_simd.h "${simd}")
