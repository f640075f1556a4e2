# Clang 22 with the C++ library of the default g++. By itself, Clang takes the system's, which may be older.
execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_install_dir)
set(CMAKE_CXX_COMPILER clang++-22 --gcc-install-dir=${gcc_install_dir})
