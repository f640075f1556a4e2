#pragma once

#include <algorithm>
#include <span>

#include "gyre/core/matrix.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/kernels/detail/parts.hpp"
#include "gyre/simd/dispatch.hpp"

// Brings the inputs of products into the form that their weights and the instruction set call for.

namespace gyre::detail {

template <class Scalar>
Inputs<Scalar> inputs_from(const View<const Scalar>& x, Index rows, const Index* picks = nullptr) {
  return {x.data(), x.outerStride(), rows, x.cols(), picks};
}

/// It does not depend on the number of rows, so that their bits do not.
template <class Scalar>
InputForm form_for(const Product<Scalar>& product) {
  const WeightView& weights = product.linear.weights;
  const WeightView& gate = product.gate.weights;
  if (is_quantized(weights.format)) return InputForm::groups;
  if (!weights.in_pairs() || (gate.data != nullptr && !gate.in_pairs())) return InputForm::plain;
  if (weights.arithmetic == Arithmetic::exact)
    return claim_matrix_unit() ? InputForm::three_terms : InputForm::plain;
  return multiplies_bfloat16(instruction_set()) ? InputForm::one_term : InputForm::rounded;
}

/// A few rows of bytes are as fast without the matrix unit, and give the same bits.
inline bool runs_on_matrix_unit(InputForm form, Index rows) {
  if (form == InputForm::three_terms) return true;  // it was claimed for them
  return (form == InputForm::one_term || (form == InputForm::groups && rows > 4)) && claim_matrix_unit();
}

/// The bytes from one prepared row to the next: an odd number of cache lines, as in a scratch matrix.
template <class Scalar>
Index prepared_stride(InputForm form, Index width) {
  const Index number_bytes = form == InputForm::three_terms ? 6
                             : form == InputForm::one_term  ? 2
                                                            : Index{sizeof(Scalar)};
  const Index bytes = form == InputForm::groups ? divide_up(width, kGroup) * Index{sizeof(InputGroup)}
                                                : round_up(width, kPairBlock) * number_bytes;
  return (bytes / kCacheLine | 1) * kCacheLine;
}

/// Writes one row of a product's operand.
template <class Scalar>
void prepare_row(const Product<Scalar>& product, Index row) {
  const auto& [data, stride, rows, room, picks] = product.x;
  const Scalar* x = data + (picks != nullptr ? picks[row] : row) * stride;
  const Index width = product.linear.weights.inputs;
  const InputForm form = product.operand.form;
  auto* out = const_cast<std::byte*>(product.operand.data) + row * product.operand.stride;  // it is scratch
  if (form == InputForm::plain) {
    std::copy_n(x, width, reinterpret_cast<Scalar*>(out));
  } else if constexpr (std::is_same_v<Scalar, float>) {
    const InputConditioning* conditioning = product.linear.weights.input_conditioning();
    form == InputForm::groups
        ? dispatch(Lossy<QuantizeJob<float>>{{x, width, conditioning, reinterpret_cast<InputGroup*>(out)}})
        : dispatch(SplitJob<float>{x, width, form, out});
  }
}

/// Sets each product's operand, in one parallel loop. Neighbours that need the same share it.
template <class Scalar>
void prepare(std::span<Product<Scalar>> products, Scratch& scratch) {
  const auto follows = [&](const Product<Scalar>& product) {
    const Product<Scalar>* own = &product;
    return own != products.data() && own[-1].x == own->x && own[-1].operand.form == own->operand.form &&
           own[-1].linear.weights.input_conditioning() == own->linear.weights.input_conditioning();
  };
  const auto as_it_lies = [](const Product<Scalar>& product) {
    return product.operand.form == InputForm::plain && product.x.picks == nullptr;
  };
  const auto rows_to_prepare = [&](const Product<Scalar>& product) {
    return as_it_lies(product) || follows(product) ? 0 : product.x.rows;
  };
  Index rows = 0;
  Index stride = 0;  // one for all, so that the scratch does not depend on how rows are routed
  for (Product<Scalar>& product : products) {
    const Inputs<Scalar>& x = product.x;
    const InputForm form = form_for(product);
    product.operand = {reinterpret_cast<const std::byte*>(x.data), x.stride * Index{sizeof(Scalar)}, form,
                       runs_on_matrix_unit(form, x.rows)};
    rows += rows_to_prepare(product);
    if (!as_it_lies(product)) stride = (std::max)(stride, prepared_stride<Scalar>(form, x.width));
  }
  if (rows == 0) return;

  const std::byte* next = scratch.array<std::byte>((rows + kMatrixRows) * stride).data();
  for (Product<Scalar>& product : products) {
    if (as_it_lies(product)) continue;
    product.operand.data = follows(product) ? next - product.x.rows * stride : next;
    product.operand.stride = stride;
    next += rows_to_prepare(product) * stride;
  }
  scratch.workspace().parallel(rows, products.front().x.width / 2, [&](Index begin, Index end) {
    for_each_part(products, rows_to_prepare, begin, end,
                  [](const Product<Scalar>& product, Index first, Index last) {
                    for (Index row = first; row < last; ++row) prepare_row(product, row);
                  });
  });
}

}  // namespace gyre::detail
