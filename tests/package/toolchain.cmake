# A toolchain that cannot build gyre is told so first, and little follows. Older tools are played by their version numbers.
cmake_minimum_required(VERSION 4.4)
separate_arguments(FLAGS NATIVE_COMMAND "${FLAGS}")

function(compiler_refuses header reason)
  execute_process(COMMAND ${COMPILER} ${FLAGS} -std=c++23 -w -Iinclude -fsyntax-only ${ARGN} -xc++ include/gyre/${header}
                  RESULT_VARIABLE failed ERROR_VARIABLE said)
  string(REGEX MATCHALL "error: [^\n]*" errors "${said}")
  if(NOT failed OR NOT errors MATCHES "^[^;]*gyre needs ${reason}[^;]*;[^;]*the build stops here[^;]*$")
    message(FATAL_ERROR "${header} with ${ARGN} should say only that gyre needs ${reason}:\n${said}")
  endif()
endfunction()

foreach(header gyre.hpp kernels.hpp text.hpp core/types.hpp)
  compiler_refuses(${header} exceptions -fno-exceptions)
  compiler_refuses(${header} "C[+][+]23" -std=c++20)
  compiler_refuses(${header} "GCC 16 or Clang 22" -D__GNUC__=15 -D__clang_major__=21)
endforeach()

function(package_refuses reason CMAKE_VERSION CMAKE_CXX_COMPILER_ID CMAKE_CXX_COMPILER_VERSION)
  include(cmake/gyre-config.cmake)
  if(gyre_FOUND OR NOT gyre_NOT_FOUND_MESSAGE MATCHES "gyre needs ${reason}")
    message(FATAL_ERROR "find_package should say that gyre needs ${reason}, not: ${gyre_NOT_FOUND_MESSAGE}")
  endif()
endfunction()

package_refuses("CMake 4.4.*4.3.1" 4.3.1 GNU 16.1.0)
package_refuses("GCC 16.*15.2.0" 4.4.0 GNU 15.2.0)
package_refuses("GCC 16 or Clang 22.*21.1.0" 4.4.0 Clang 21.1.0)
