# What the command's tests share. GYRE is the command and MODEL the demo model.
cmake_policy(VERSION 4.4)

# Runs gyre with these arguments, and expects this exit code. Sets `out` and `err`.
function(gyre_exits code)
  execute_process(COMMAND ${EMULATOR} ${GYRE} ${ARGN} RESULT_VARIABLE got OUTPUT_VARIABLE out ERROR_VARIABLE err)
  if(NOT got STREQUAL code)
    message(FATAL_ERROR "gyre ${ARGN}: exit ${got}, not ${code}\n${err}")
  endif()
  set(out "${out}" PARENT_SCOPE)
  set(err "${err}" PARENT_SCOPE)
endfunction()

macro(gyre)
  gyre_exits(0 ${ARGN})
endmacro()

function(expect_match text pattern)
  if(NOT text MATCHES "${pattern}")
    message(FATAL_ERROR "expected a match of '${pattern}' in:\n${text}")
  endif()
endfunction()

function(expect_equal left right)
  if(NOT left STREQUAL right)
    message(FATAL_ERROR "expected equal values, got:\n${left}\n${right}")
  endif()
endfunction()

# Expects this exit code, a message that matches, and no result.
function(refuses code pattern)
  gyre_exits(${code} ${ARGN})
  expect_match("${err}" "${pattern}")
  expect_equal("${out}" "")
endfunction()

# Expects the number at these keys of the JSON in `out` to lie from `low` to `high`.
function(expect_number low high)
  string(JSON value GET "${out}" ${ARGN})
  if(NOT (value GREATER_EQUAL low AND value LESS_EQUAL high))
    message(FATAL_ERROR "${ARGN} is ${value}, not from ${low} to ${high}")
  endif()
endfunction()

# Expects the list at these keys of the JSON in `out` to have this length.
function(expect_length length)
  string(JSON value LENGTH "${out}" ${ARGN})
  expect_equal(${value} ${length})
endfunction()

string(ASCII 239 187 191 byte_order_mark)
