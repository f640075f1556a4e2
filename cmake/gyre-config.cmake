# find_package(gyre [COMPONENTS kernels gyre text]) defines each target whose dependencies are installed.
# Without COMPONENTS, gyre::gyre is required.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(NOT TARGET Eigen3::Eigen)
  find_dependency(Eigen3 NO_MODULE)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/kernels-target.cmake)

if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 QUIET)
endif()
if(TARGET nlohmann_json::nlohmann_json)
  include(${CMAKE_CURRENT_LIST_DIR}/gyre-target.cmake OPTIONAL)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/text-libraries.cmake)
if(TARGET gyre::gyre AND TARGET gyre::text_libraries)
  include(${CMAKE_CURRENT_LIST_DIR}/text-target.cmake OPTIONAL)
endif()

if(NOT gyre_FIND_COMPONENTS)
  set(gyre_FIND_COMPONENTS gyre)
  set(gyre_FIND_REQUIRED_gyre TRUE)
endif()
foreach(gyre_component IN LISTS gyre_FIND_COMPONENTS)
  if(TARGET gyre::${gyre_component})
    set(gyre_${gyre_component}_FOUND TRUE)
  elseif(gyre_FIND_REQUIRED_${gyre_component})
    set(gyre_FOUND FALSE)
    string(CONCAT gyre_NOT_FOUND_MESSAGE "gyre::${gyre_component} is not available. gyre::gyre needs "
           "nlohmann_json, and gyre::text also PCRE2 and utf8proc, both now and when gyre is installed.")
  endif()
endforeach()
