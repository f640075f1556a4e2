#pragma once

// Which instruction sets this compiler can build, and how a region of code is aimed at one. Headers are
// included outside such regions, so nothing but gyre's own loops is ever compiled for a wider CPU.

#include "gyre/core/inlining.hpp"

#if !defined(GYRE_PORTABLE_ONLY) && defined(__GNUC__)
// GCC cannot align a wide vector on the stack of 64-bit Windows (bug 54412), and crashes when it spills one.
#if defined(__x86_64__) && (defined(__clang__) || !defined(_WIN32))
#define GYRE_X86
#elif defined(__aarch64__) && (defined(__ARM_FEATURE_DOTPROD) || defined(__linux__))
#define GYRE_NEON
#endif
#endif

#if defined(__clang__)
#define GYRE_BEGIN_TARGET(features) \
  GYRE_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define GYRE_END_TARGET GYRE_PRAGMA(clang attribute pop)
#else
#define GYRE_BEGIN_TARGET(features) GYRE_PRAGMA(GCC push_options) GYRE_PRAGMA(GCC target(features))
#define GYRE_END_TARGET GYRE_PRAGMA(GCC pop_options)
#endif
