find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.10 QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/text-libraries.cmake)
