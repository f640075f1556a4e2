# How gyre's own tests, examples and command are compiled. None of it reaches a host.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(GYRE_DEMO_MODEL ${PROJECT_SOURCE_DIR}/examples/models/tiny-top2)

if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    add_compile_options(-O2)
    set(GYRE_QUICK_OPTIONS -O0)  # for programs whose own code need not be fast, and would be slow to optimise
  endif()
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wno-c2y-extensions)  # Catch2 uses __COUNTER__
endif()
if(MINGW)
  link_libraries(stdc++exp)  # there, it holds a part of std::print
endif()

# All of gyre that this machine can build, as headers.
add_library(gyre_headers INTERFACE)
target_link_libraries(gyre_headers INTERFACE gyre::gyre)
if(TARGET gyre::text)
  target_link_libraries(gyre_headers INTERFACE gyre::text)
  target_compile_definitions(gyre_headers INTERFACE GYRE_HAS_TEXT)
endif()

# The same, with the inner loops compiled once.
add_library(gyre_loops STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/instantiate_loops.cpp)
target_link_libraries(gyre_loops PUBLIC gyre_headers)
target_compile_definitions(gyre_loops PUBLIC GYRE_SEPARATE_COMPILATION)
set(GYRE_COMPILED_OPTIONS "" CACHE STRING "Options for the inner loops, model and loader alone, such as -O2")
target_compile_options(gyre_loops PRIVATE ${GYRE_COMPILED_OPTIONS})

# The same, with the models and the loader compiled once too.
add_library(gyre_compiled STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/instantiate_model.cpp)
target_link_libraries(gyre_compiled PUBLIC gyre_loops)
target_compile_options(gyre_compiled PRIVATE ${GYRE_COMPILED_OPTIONS})
set_target_properties(gyre_loops gyre_compiled PROPERTIES UNITY_BUILD OFF)

# The same, with the backward passes compiled once too.
add_library(gyre_training STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/instantiate_training.cpp)
target_link_libraries(gyre_training PUBLIC gyre_compiled)
target_compile_definitions(gyre_training PUBLIC GYRE_SEPARATE_TRAINING)
target_compile_options(gyre_training PRIVATE ${GYRE_COMPILED_OPTIONS})
set_target_properties(gyre_training PROPERTIES UNITY_BUILD OFF)
