# Programs that use gyre's headers under other people's flags. They need Linux, and GCC or Clang.
set(CMAKE_UNITY_BUILD OFF)

add_executable(hostile_host hostile_host.cpp)
target_link_libraries(hostile_host PRIVATE gyre_test_support gyre_headers)
target_compile_options(hostile_host PRIVATE -O2 -ffast-math -fno-rtti -DEIGEN_DEFAULT_TO_ROW_MAJOR)
target_link_options(hostile_host PRIVATE -ffast-math)  # also flushes subnormal numbers to zero
add_custom_command(TARGET hostile_host POST_BUILD COMMAND localedef -i de_DE -f UTF-8 ./de_DE.UTF-8)
add_test(NAME host_hostile COMMAND hostile_host)
set_tests_properties(host_hostile PROPERTIES ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})

# The linker keeps the first copy that it meets of each inline function, so the order of the objects matters.
if(CMAKE_SYSTEM_PROCESSOR MATCHES x86_64)
  add_library(mixed_main OBJECT mixed_main.cpp)
  target_link_libraries(mixed_main PRIVATE gyre::kernels)
  target_compile_options(mixed_main PRIVATE -O0)
  foreach(level O0 O2)
    foreach(side plain avx2)
      add_library(${side}_${level} OBJECT mixed_side.cpp)
      target_link_libraries(${side}_${level} PRIVATE gyre::kernels)
      target_compile_options(${side}_${level} PRIVATE -${level} $<$<STREQUAL:${side},avx2>:-mavx2>)
    endforeach()
    foreach(first plain avx2)
      set(name mixed_${level}_${first}_first)
      set(objects $<TARGET_OBJECTS:plain_${level}> $<TARGET_OBJECTS:avx2_${level}>)
      if(first STREQUAL avx2)
        list(REVERSE objects)
      endif()
      add_executable(${name} ${objects} $<TARGET_OBJECTS:mixed_main>)
      target_link_libraries(${name} PRIVATE gyre::kernels)
      add_test(NAME host_${name} COMMAND ${name})
      set_tests_properties(host_${name} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
  endforeach()

  # With this tuning GCC fuses a multiplication and an addition in some loops only.
  add_executable(tuned_host ../kernels/small_test.cpp)
  target_link_libraries(tuned_host PRIVATE gyre_test_support gyre_headers)
  target_compile_options(tuned_host PRIVATE -O3 -march=x86-64-v3 -mtune=znver3)
  add_test(NAME host_tuned COMMAND tuned_host)
endif()

foreach(way archive git kernels)
  add_test(NAME host_consumer_${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consumer.sh ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
endforeach()
