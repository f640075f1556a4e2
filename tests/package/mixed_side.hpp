#pragma once

#include "gyre/core/matrix.hpp"

namespace gyre::test {

/// A model, its cache and its results.
struct Shared;

/// What each of two source files can do to it. One is compiled with -mavx2 and the other without.
struct Side {
  Shared* (*create)();
  Matrix<float> (*use)(Shared&);
  void (*destroy)(Shared*);
};

Side plain_side();
Side avx2_side();

}  // namespace gyre::test
