# usage: cmake -DOUTPUT=FILE [-DPAGES=docs/text.md] -P tests/docs/extract.cmake
# Joins the C++ blocks of README.md and docs/*.md into one source file, whose errors name the page and line.
#
# docs/PAGE.md becomes the namespace docs::PAGE. In it, tests/docs/PAGE.hpp declares the names that the page's blocks
# assume. Of each block, the includes go to the top of the file; definitions of types, templates and functions go to
# the namespace, where later blocks see them; and the other lines become the body of a function of their own.
cmake_minimum_required(VERSION 4.4)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../..)
if(NOT PAGES)
  file(GLOB PAGES RELATIVE ${root} ${root}/README.md ${root}/docs/*.md)
endif()

set(type_start "(template|struct|class|enum) ")
set(function_start "[A-Za-z][^(=]* [a-z_0-9]+\\(.*\\) (try )?{")
set(includes "#include <gyre/gyre.hpp>\n")
set(code "")

foreach(page IN LISTS PAGES)
  cmake_path(GET page STEM name)
  string(TOLOWER ${name} name)
  string(MAKE_C_IDENTIFIER ${name} name)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/${name}.hpp)
    string(APPEND includes "#include \"${CMAKE_CURRENT_LIST_DIR}/${name}.hpp\"\n")
  endif()
  string(APPEND code "namespace docs::${name} {\n")

  file(READ ${root}/${page} rest)  # not as a list of lines, which C++'s semicolons and brackets would garble
  string(APPEND rest "\n")
  set(number 0)
  set(place prose)
  while(NOT rest STREQUAL "")
    string(FIND "${rest}" "\n" end)
    string(SUBSTRING "${rest}" 0 ${end} line)
    math(EXPR end "${end} + 1")
    string(SUBSTRING "${rest}" ${end} -1 rest)
    math(EXPR number "${number} + 1")
    set(located "#line ${number} \"${page}\"\n${line}\n")

    if(place STREQUAL "prose")
      if(line MATCHES "^ *```(cpp|c\\+\\+)")
        set(place statements)
        set(body "")
      endif()
    elseif(line MATCHES "^ *```")
      string(APPEND code "void block_${number}() {\n${body}}\n")
      set(place prose)
    elseif(line MATCHES "^ *#include")
      string(APPEND includes "${located}")
    elseif(place STREQUAL "definition" OR line MATCHES "^(${type_start}|${function_start})")
      string(REGEX REPLACE "\nint main\\(" "\nint main_${number}(" located "${located}")
      string(APPEND code "${located}")
      set(place definition)
      if(line MATCHES "^([^ /].*)?[};]( +//.*)?$")  # an unindented line that closes it
        set(place statements)
      endif()
    else()
      string(APPEND body "${located}")
    endif()
  endwhile()
  string(APPEND code "}\n")
endforeach()

file(WRITE ${OUTPUT} "${includes}${code}")
