# Fails unless every name in quotes in docs/guarantees.md is a test case.
file(READ "${CMAKE_CURRENT_LIST_DIR}/../docs/guarantees.md" page)
string(REGEX MATCHALL "\"[^\"]+\"" names "${page}")
if(NOT names)
  message(FATAL_ERROR "docs/guarantees.md names no tests")
endif()

file(GLOB sources "${CMAKE_CURRENT_LIST_DIR}/unit/*.cpp")
foreach(source IN LISTS sources)
  file(READ "${source}" text)
  string(APPEND cases "${text}")
endforeach()

foreach(name IN LISTS names)
  string(FIND "${cases}" "TEST_CASE(${name}" at)
  if(at EQUAL -1)
    message(SEND_ERROR "docs/guarantees.md names a test that does not exist: ${name}")
  endif()
endforeach()
