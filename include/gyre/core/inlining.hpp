#pragma once

#define GYRE_PRAGMA(text) _Pragma(#text)

// A tile's sums stay in registers only if its loops are unrolled and its primitives inlined. The few helpers
// that the inner loops call from many places stay out of line, so that those loops remain small.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define GYRE_UNROLL GYRE_PRAGMA(GCC unroll 16)
#define GYRE_INLINE [[gnu::always_inline]] inline
#define GYRE_NOINLINE [[gnu::noinline]]
#else
#define GYRE_UNROLL
#define GYRE_INLINE inline
#define GYRE_NOINLINE
#endif
