# Sets gyre_compiler_error if the compiler is too old. gyre/core/toolchain.hpp checks the same, and the flags too.
set(gyre_compiler_error "")
if(NOT CMAKE_CXX_FLAGS MATCHES "GYRE_ALLOW_OLDER_COMPILER"
   AND ((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
        OR (CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22)))
  string(CONCAT gyre_compiler_error "gyre needs GCC 16 or Clang 22, or later, but ${CMAKE_CXX_COMPILER} is version "
         "${CMAKE_CXX_COMPILER_VERSION}. Name another with CXX, in a new build folder.")
endif()
