# A project that is not gyre. consumer.sh copies it out of the checkout and builds it.
cmake_minimum_required(VERSION 4.4)
project(consumer CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # its flags would pass for gyre's
enable_testing()

if(WAY STREQUAL git)
  include(FetchContent)
  FetchContent_Declare(gyre GIT_REPOSITORY ${GYRE_URL} GIT_TAG ${GYRE_COMMIT})
  FetchContent_MakeAvailable(gyre)

  get_directory_property(targets DIRECTORY ${gyre_SOURCE_DIR} BUILDSYSTEM_TARGETS)
  get_directory_property(folders DIRECTORY ${gyre_SOURCE_DIR} SUBDIRECTORIES)
  list(REMOVE_ITEM targets gyre_kernels gyre_gyre gyre_text)
  if(targets OR folders OR CMAKE_BUILD_TYPE OR CMAKE_CXX_FLAGS)
    message(FATAL_ERROR "gyre added to its parent: ${targets} ${folders} ${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
  endif()
elseif(WAY STREQUAL archive)
  find_package(gyre 0.1 REQUIRED)
else()
  set(CMAKE_DISABLE_FIND_PACKAGE_nlohmann_json ON)
  find_package(gyre 0.1 REQUIRED COMPONENTS kernels)
endif()

if(WAY STREQUAL archive)  # the headers are the same each way, so only one compiles them all
  add_executable(consumer whole_model.cpp)
else()
  add_executable(consumer one_kernel.cpp)
endif()
target_link_libraries(consumer PRIVATE $<IF:$<STREQUAL:${WAY},kernels>,gyre::kernels,gyre::gyre>
                      $<TARGET_NAME_IF_EXISTS:gyre::text>)
