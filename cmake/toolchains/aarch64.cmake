# 64-bit Arm, built by conda-forge's cross compiler (the package gxx_impl_linux-aarch64, on PATH) and run by qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-conda-linux-gnu-g++)

# That compiler is GCC 15. The header-only libraries are this machine's, but its C headers must not come first.
set(CMAKE_CXX_FLAGS_INIT "-DGYRE_ALLOW_OLDER_COMPILER -idirafter /usr/include -Wno-psabi")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-sysroot OUTPUT_VARIABLE sysroot
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max -L ${sysroot})
