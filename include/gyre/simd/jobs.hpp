#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gyre/core/activation.hpp"
#include "gyre/core/pages.hpp"
#include "gyre/core/panels.hpp"

// What the inner loops are asked to do. A job is plain data, checked by its kernel, and runs on one thread.

namespace gyre::detail {

/// A job on quantized weights, or on a rounded cache.
template <class Job>
struct Lossy : Job {};

/// Rows that lie `stride` bytes apart.
template <class T>
struct Rows {
  const std::byte* data;
  Index stride;

  GYRE_INLINE const T* operator[](Index row) const { return reinterpret_cast<const T*>(data + row * stride); }
};

/// How the tiles want a row of inputs.
enum class InputForm {
  plain,
  rounded,      // floats that bfloat16 holds exactly
  one_term,     // bfloat16, padded to whole blocks of 32
  three_terms,  // bfloat16 [block][3][32], which sum to the floats exactly
  groups        // InputGroups
};

/// The input rows of a product, ready for its tiles.
struct Operand {
  const std::byte* data = nullptr;
  Index stride = 0;  // bytes
  InputForm form = InputForm::plain;
  bool on_matrix_unit = false;

  /// From the `offset`-th T of each row on.
  template <class T>
  [[nodiscard]] GYRE_INLINE Rows<T> rows_of(Index offset = 0) const {
    return {data + offset * Index{sizeof(T)}, stride};
  }
};

/// The input rows of a product as its caller has them.
template <class Scalar>
struct Inputs {
  const Scalar* data = nullptr;
  Index stride = 0;
  Index rows = 0;
  Index width = 0;               // the weights' inputs or more; sizes the scratch
  const Index* picks = nullptr;  // if set, row i of the product is row picks[i] of these

  bool operator==(const Inputs&) const = default;
};

/// x W + bias
template <class Scalar>
struct Affine {
  WeightView weights = {};
  const Scalar* bias = nullptr;
};

/// Where a product goes: out = scale * result, or out += scale * result.
template <class Scalar>
struct Destination {
  Scalar* data = nullptr;
  Index stride = 0;
  bool accumulate = false;
  Scalar scale = 1;
};

/// activation(linear(x)) or, with a gate, activation(gate(x)) * linear(x).
template <class Scalar>
struct Product {
  Inputs<Scalar> x = {};
  Affine<Scalar> linear = {};
  Affine<Scalar> gate = {};
  Activation activation = Activation::identity;
  Destination<Scalar> out = {};
  Operand operand = {};  // x, once it is prepared
};

/// The most rows that are summed together. Their sums for one panel take 24 KB of stack.
template <class Scalar>
inline constexpr Index kBandRows = 384 / Index{sizeof(Scalar)};

/// Row counts that are multiples of this fill every register tile.
inline constexpr Index kRowStep = 6;

/// The rows of a matrix register. A load may read that many, wherever the last row of a product lies.
inline constexpr Index kMatrixRows = 16;

/// Some rows of a product, by some of its panels.
template <class Scalar>
struct ProductJob {
  const Product<Scalar>* product;
  Index first_row;
  Index rows;
  Index first_output;  // the start of a panel
  Index end_output;
};

/// The same with inputs of one term, on a set that multiplies bfloat16.
template <class Scalar>
struct TermProductJob : ProductJob<Scalar> {};

/// The same with terms or groups, on the matrix unit.
template <class Scalar>
struct MatrixProductJob : ProductJob<Scalar> {};

/// Up to this many rows read the caller's matrix as it lies. If its inputs are contiguous, that is in another
/// order than the tiles'.
inline constexpr Index kFewRows = 2;

/// The same with weights that are not in panels.
template <class Scalar>
struct InPlaceProductJob : ProductJob<Scalar> {};

/// Rotates and rounds one row of inputs.
template <class Scalar>
struct QuantizeJob {
  const Scalar* x;
  Index width;
  const InputConditioning* conditioning;  // or null
  InputGroup* groups;
};

/// Brings one row of inputs into one of the forms for bfloat16 weights.
template <class Scalar>
struct SplitJob {
  const Scalar* x;
  Index width;
  InputForm form;
  std::byte* out;
};

/// What rounding a panel takes besides its weights. Any of it may be null.
struct Rounder {
  const InputConditioning* conditioning = nullptr;
  const Eigen::bfloat16* shares = nullptr;  // of the common row, for each output of the source
  /// [depth][depth], where depth is the inputs in whole blocks: how much of the error in rounding each
  /// earlier weight of an output is added to a weight before its turn.
  const float* feedback = nullptr;
  float* errors = nullptr;  // scratch for that: [depth][64] for each panel of the source
};

/// Writes the panel of `source` that starts at `first_output`, in `format`.
template <class Scalar>
struct PackJob {
  WeightView source;
  Index first_output;
  Format format;
  std::byte* panel;
  const Rounder* rounder = nullptr;
};

/// Reads back all the weights of one output.
template <class Scalar>
struct UnpackJob {
  WeightView weights;
  Index output;
  Scalar scale;
  Scalar* out;  // [inputs]
};

/// Copies [rows, cols] from column-major to row-major.
template <class Scalar>
struct TransposeJob {
  const Scalar* x;
  Index x_stride;
  Index rows;
  Index cols;
  Scalar* out;
  Index out_stride;
};

/// Converts a row between float and IEEE half precision, rounding to nearest.
template <class From, class To>
struct ConvertJob {
  const From* x;
  Index count;
  To* out;
};

/// RMSNorm of one row.
template <class Scalar>
struct NormJob {
  const Scalar* x;
  const Scalar* gain;
  Index width;
  Scalar epsilon;
  Scalar* out;
};

template <class Scalar>
struct LayerNormJob {
  const Scalar* x;
  const Scalar* gain;
  const Scalar* bias;
  Index width;
  Scalar epsilon;
  Scalar* out;
};

template <class Scalar>
struct ActivateJob {
  const Scalar* x;
  Index width;
  Activation activation;
  Scalar* out;
  const Scalar* factor = nullptr;  // multiplies the result
};

/// cap * tanh(x / cap)
template <class Scalar>
struct SoftCapJob {
  const Scalar* x;
  Index width;
  Scalar cap;
  Scalar* out;
};

template <class Scalar>
struct SoftmaxJob {
  const Scalar* x;
  Index width;
  Scalar* out;
};

/// A weighted sum of some rows, taken in order, into one row of `out`.
template <class Scalar>
struct MixJob {
  const Scalar* x;
  Index stride;
  Index width;
  const Index* rows;
  const Scalar* weights;
  Index count;
  Destination<Scalar> out;
  Index out_row;
};

/// Turns the heads of one token.
template <class Scalar>
struct RopeJob {
  const Scalar* x;  // [heads, head_dim]
  Index heads;
  Index head_dim;
  Index width;  // of what turns; the rest of a head is copied
  bool halves;
  const Scalar* frequencies;  // halves: one a pair; neighbours: one a feature, the first of each pair negated
  Scalar position;
  Scalar magnitude;
  Scalar* out;
};

/// Stores one head of `count` tokens, which stay within one panel of the page.
template <class Scalar>
struct AppendJob {
  HeadPage<Scalar> page;
  Index position;  // in the page
  Index count;
  const Scalar* keys;
  Index key_stride;
  const Scalar* values;
  Index value_stride;
};

/// One head of one token, and its softmax over the pages so far.
template <class Scalar>
struct Query {
  const Scalar* features;
  std::int16_t* mantissas;  // [padded]; stand for the features against a rounded cache
  Scalar* out;              // the weighted mean of the values so far
  Index first;              // it sees positions [first, end)
  Index end;
  const Scalar* bias;   // by position, added to its scaled scores; null for none
  Scalar scale;         // of its scores
  Scalar peak;          // the largest score so far
  Scalar total;         // of exp(scale * (score - peak))
  Scalar to_mantissas;  // from the features
};

/// Fills the queries' mantissas, and folds what those leave out into their scales.
template <class Scalar>
struct RoundQueriesJob {
  std::span<Query<Scalar>> queries;
  Index head_dim;
};

/// Lets queries, in order of position, attend to one head of one page.
template <class Scalar>
struct AttendJob {
  std::span<Query<Scalar>> queries;
  HeadPage<Scalar> page;
  Index first_position;
  Scalar soft_cap;  // of the scaled scores; 0 for none
};

/// Merges into each query its copy in `later`, which has attended to a single later page.
template <class Scalar>
struct MergeJob {
  std::span<Query<Scalar>> queries;
  const Query<Scalar>* later;
  Index head_dim;
};

}  // namespace gyre::detail
