#pragma once

// Stops the build with one message if the compiler or its flags cannot build gyre.
// GYRE_ALLOW_OLDER_COMPILER lets an older compiler try.

#include <cstddef>  // for the library's version

#if defined(__clang__)
#define GYRE_COMPILER_IS_OLD (__clang_major__ < 22)
#elif defined(__GNUC__)
#define GYRE_COMPILER_IS_OLD (__GNUC__ < 16)
#else
#define GYRE_COMPILER_IS_OLD 0
#endif

#if GYRE_COMPILER_IS_OLD && !defined(GYRE_ALLOW_OLDER_COMPILER)
#error "gyre needs GCC 16 or Clang 22, or later"
#elif defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 16 && !defined(GYRE_ALLOW_OLDER_COMPILER)
#error "gyre needs the C++ library of GCC 16 or later: give Clang its folder with --gcc-install-dir"
#elif __cplusplus <= 202002L && (!defined(_MSVC_LANG) || _MSVC_LANG <= 202002L)
#error "gyre needs C++23: compile with -std=c++23"
#elif !defined(__cpp_exceptions)
#error "gyre needs exceptions, with which it reports bad input: compile without -fno-exceptions"
#else
#define GYRE_TOOLCHAIN_FITS
#endif

#ifndef GYRE_TOOLCHAIN_FITS
// A compiler goes on after #error, and would bury it under hundreds of others. A missing file stops it.
#include "the build stops here, for the reason above"
#endif

#undef GYRE_COMPILER_IS_OLD
#undef GYRE_TOOLCHAIN_FITS
