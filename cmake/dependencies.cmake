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
if(GYRE_BUILD_EXAMPLES)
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
  https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.gz
  8586084f71f9bde545ee7fa6d00288b264a2b7ac3607b974e54d13e7162c1c72)
gyre_fetch_headers(nlohmann_json nlohmann_json::nlohmann_json include
  https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
if(GYRE_BUILD_TESTS)
  gyre_fetch_headers(catch2 Catch2::Catch2 single_include
    https://github.com/catchorg/Catch2/archive/refs/tags/v2.13.10.tar.gz
    d54a712b7b1d7708bc7a819a8e6e47b2fde9536f487b89ccbca295072a7d9943)
endif()

if(NOT TARGET Eigen3::Eigen)
  message(FATAL_ERROR "gyre needs Eigen 3.4 or later. Install it, or set GYRE_FETCH=ON.")
endif()
if(GYRE_BUILD_TESTS AND NOT TARGET Catch2::Catch2)
  message(FATAL_ERROR "gyre's tests need Catch2. Install it, or set GYRE_FETCH=ON or GYRE_BUILD_TESTS=OFF.")
endif()
