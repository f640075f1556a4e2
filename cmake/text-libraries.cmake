# Defines gyre::text_libraries if PCRE2 and utf8proc are installed. Debian ships no CMake package for either.
find_path(GYRE_PCRE2_INCLUDE_DIR pcre2.h)
find_path(GYRE_UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(GYRE_PCRE2_LIBRARY pcre2-8)
find_library(GYRE_UTF8PROC_LIBRARY utf8proc)

if(GYRE_PCRE2_INCLUDE_DIR AND GYRE_UTF8PROC_INCLUDE_DIR AND GYRE_PCRE2_LIBRARY AND GYRE_UTF8PROC_LIBRARY
   AND NOT TARGET gyre::text_libraries)
  add_library(gyre::text_libraries INTERFACE IMPORTED)
  target_include_directories(gyre::text_libraries INTERFACE
    ${GYRE_PCRE2_INCLUDE_DIR} ${GYRE_UTF8PROC_INCLUDE_DIR})
  target_link_libraries(gyre::text_libraries INTERFACE ${GYRE_PCRE2_LIBRARY} ${GYRE_UTF8PROC_LIBRARY})
endif()
