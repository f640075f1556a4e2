# Each *_test.cmake here runs the gyre command on the demo model, in a folder of its own.
file(GLOB scripts CONFIGURE_DEPENDS *_test.cmake)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  string(REPLACE _test "" name ${name})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_test(NAME cli_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name}
    COMMAND ${CMAKE_COMMAND} "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" -DGYRE=$<TARGET_FILE:gyre_cli>
            -DMODEL=${GYRE_DEMO_MODEL} -DHAS_TEXT=$<TARGET_EXISTS:gyre::text> -P ${script})
endforeach()
