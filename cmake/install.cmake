include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/gyre)

install(DIRECTORY include/gyre TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# One export file for each target, so that a host needs the dependencies only of the targets that it uses.
foreach(component kernels gyre text)
  if(TARGET gyre_${component})
    set_target_properties(gyre_${component} PROPERTIES EXPORT_NAME ${component})
    install(TARGETS gyre_${component} EXPORT ${component}-target INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT ${component}-target NAMESPACE gyre:: DESTINATION ${package_dir})
  endif()
endforeach()

write_basic_package_version_file(gyre-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/gyre-config.cmake cmake/compiler-check.cmake cmake/text-libraries.cmake
              ${PROJECT_BINARY_DIR}/gyre-config-version.cmake DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_VENDOR "The gyre authors")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ^${PROJECT_SOURCE_DIR}/build/)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
