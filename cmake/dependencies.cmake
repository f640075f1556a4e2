# For each package: the parent project's target if it has one, else an installed copy, else pinned sources.
find_package(Threads REQUIRED)
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 QUIET NO_MODULE)  # no version: a request for 3.4 would turn down 5
  if(Eigen3_FOUND AND Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "gyre needs Eigen 3.4 or later, but ${Eigen3_DIR} has ${Eigen3_VERSION}")
  endif()
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 QUIET)
endif()
if(GYRE_BUILD_TESTS)
  find_package(Catch2 QUIET)
endif()
if(GYRE_BUILD_EXAMPLES AND GYRE_BUILD_COMMAND)
  find_package(CLI11 2.1 QUIET)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/text-libraries.cmake)

include(FetchContent)

# Unless `target` exists, downloads an archive and defines `target` as the headers in its `folder`.
function(gyre_fetch_headers name target folder url sha256)
  if(TARGET ${target} OR NOT GYRE_FETCH)
    return()
  endif()
  message(STATUS "gyre: ${name} is not installed; using ${url}")
  # SOURCE_SUBDIR names no folder, so the package's own tests and install rules stay out of the build.
  FetchContent_Declare(gyre_${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(gyre_${name})
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${gyre_${name}_SOURCE_DIR}/${folder})
endfunction()

gyre_fetch_headers(eigen Eigen3::Eigen .
  https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz
  e9c326dc8c05cd1e044c71f30f1b2e34a6161a3b6ecf445d56b53ff1669e3dec)
gyre_fetch_headers(nlohmann_json nlohmann_json::nlohmann_json include
  https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
if(GYRE_BUILD_EXAMPLES AND GYRE_BUILD_COMMAND)
  gyre_fetch_headers(cli11 CLI11::CLI11 include
    https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
    46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
endif()
if(GYRE_BUILD_TESTS AND GYRE_FETCH AND NOT TARGET Catch2::Catch2)  # a compiled library, so its own build is used
  set(Catch2_VERSION 3.16.0)
  message(STATUS "gyre: Catch2 is not installed; building version ${Catch2_VERSION}")
  FetchContent_Declare(gyre_catch2 SYSTEM EXCLUDE_FROM_ALL
    URL https://github.com/catchorg/Catch2/archive/v${Catch2_VERSION}.tar.gz
    URL_HASH SHA256=0957cae5821b17ce07f0833aaa52b5137643a8382203221f363a8303c109af34)
  FetchContent_MakeAvailable(gyre_catch2)
  set_target_properties(Catch2 PROPERTIES CXX_STANDARD 23 CXX_SCAN_FOR_MODULES OFF)
endif()

if(NOT TARGET Eigen3::Eigen)
  message(FATAL_ERROR "gyre needs Eigen 3.4 or later. Install it, or set GYRE_FETCH=ON.")
endif()
if(GYRE_BUILD_TESTS AND NOT TARGET Catch2::Catch2)
  message(FATAL_ERROR "gyre's tests need Catch2. Install it, or set GYRE_FETCH=ON or GYRE_BUILD_TESTS=OFF.")
endif()
