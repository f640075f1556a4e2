# The test is a build: every C++ block of the manual compiles. extract.cmake says how a block becomes code.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
file(GLOB contexts CONFIGURE_DEPENDS *.hpp)
add_custom_command(OUTPUT blocks.cpp DEPENDS extract.cmake ${pages} ${contexts}
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=blocks.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake)

add_library(docs_blocks OBJECT EXCLUDE_FROM_ALL blocks.cpp)
target_link_libraries(docs_blocks PRIVATE gyre_headers)
target_compile_definitions(docs_blocks PRIVATE GYRE_SEPARATE_COMPILATION GYRE_SEPARATE_TRAINING)
set_target_properties(docs_blocks PROPERTIES UNITY_BUILD OFF COMPILE_WARNING_AS_ERROR OFF)
if(NOT MSVC)
  # A fragment leaves its results unused. Clang only warns of designated initializers that GCC refuses.
  target_compile_options(docs_blocks PRIVATE -fsyntax-only -Wno-unused -Wno-shadow -Wno-return-type
                         $<$<CXX_COMPILER_ID:Clang>:-Werror=reorder-init-list>)
endif()
add_test(NAME docs COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target docs_blocks)
