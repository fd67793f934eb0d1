# Runs cmake/headers.cmake on small source trees, good and bad. Usage: cmake -DWORK=dir -P tests/join.cmake
cmake_minimum_required(VERSION 3.16)
set(script "${CMAKE_CURRENT_LIST_DIR}/../cmake/headers.cmake")

function(write name text)
  file(WRITE "${WORK}/src/${name}" "#pragma once\n${text}\n")
endfunction()

function(write_good_tree)
  file(REMOVE_RECURSE "${WORK}/src" "${WORK}/spatial.h" "${WORK}/spatial_simd.h")
  write(spatial.h [[
#include "query/ask.h"
#include "update/move.h"]])
  write(base/word.h "typedef int spatiali_word;")
  write(update/move.h [[#include "base/word.h"]])
  write(query/ask.h [[
/* Asking */
#include "base/word.h"
#include "kernels/backend.h"
#ifndef SPATIALI_JOINED
int alone;
#else /* SPATIALI_JOINED */
int joined;
#endif /* SPATIALI_JOINED */]])
  write(kernels/backend.h [[
/* @define renames@ */
#include "kernels/sum.h"
/* @undefine renames@ */]])
  write(kernels/sum.h [[
#include "base/word.h"
typedef spatiali_word spatiali_lane;
typedef struct {
    spatiali_word words[2];
} spatiali_pair;
static const spatiali_word spatiali_table[1] = {0};
SPATIALI_OP spatiali_word spatiali_first(spatiali_pair pair) { return spatiali_plain(pair.words[0]); }
SPATIALI_KERNEL const spatiali_word *
spatiali_sum(void) {}]])
endfunction()

macro(join)
  execute_process(COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${WORK}/src" "-DOUTPUT=${WORK}" -P "${script}"
    RESULT_VARIABLE status ERROR_VARIABLE errors)
endmacro()

function(expect_count header pattern expected)
  file(READ "${WORK}/${header}" text)
  string(REGEX MATCHALL "${pattern}" matches "${text}")
  list(LENGTH matches count)
  if(NOT count EQUAL expected)
    message(SEND_ERROR "${header} has '${pattern}' ${count} times, not ${expected}:\n${text}")
  endif()
endfunction()

# One file of the good tree is added or replaced, and the join must refuse it and write nothing.
function(expect_refusal name text complaint)
  write_good_tree()
  write("${name}" "${text}")
  join()
  string(REGEX REPLACE "[ \n]+" " " errors "${errors}")
  if(status EQUAL 0 OR NOT errors MATCHES "${complaint}" OR EXISTS "${WORK}/spatial.h")
    message(SEND_ERROR "expected '${complaint}', got status ${status}: ${errors}")
  endif()
endfunction()

write_good_tree()
join()
if(NOT status EQUAL 0)
  message(FATAL_ERROR "a good tree was refused: ${errors}")
endif()
expect_count(spatial.h "typedef int spatiali_word" 1)
expect_count(spatial.h "#include \"spatial_simd.h\"" 1)
expect_count(spatial.h "Asking \\*/\n+int joined" 1)
expect_count(spatial.h "pragma|alone|SPATIALI_JOINED|spatiali_sum" 0)
expect_count(spatial_simd.h "typedef int spatiali_word" 0)
expect_count(spatial_simd.h "#define " 5)
foreach(name lane pair table first sum)
  expect_count(spatial_simd.h "#define spatiali_${name} SPATIALI_NAME\\(${name}\\)\n" 1)
  expect_count(spatial_simd.h "#undef spatiali_${name}\n" 1)
endforeach()

expect_refusal(update/move.h [[#include "base/absent.h"]] "Missing file: update/move.h includes base/absent.h")
expect_refusal(base/stray.h "" "Unreached file: nothing includes base/stray.h")
expect_refusal(base/word.h [[#include "update/move.h"]] "Against the arrows: base/word.h may not include update/move.h")
expect_refusal(update/move.h [[#include "query/ask.h"]] "Against the arrows: update/move.h may not include query/ask.h")
expect_refusal(update/move.h [[#include "kernels/sum.h"]] "each backend: update/move.h may not include kernels/sum.h")
