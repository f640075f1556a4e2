#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gyre/io/tensors/read_rows.hpp"
#include "gyre/io/tensors/rename.hpp"

namespace gyre::test {

/// `parse(file)` either refuses the bytes, or gives tensors that can all be read without an error.
template <class Parser>
int fuzz_weight_file(std::span<const std::byte> bytes, const Parser& parse) {
  detail::TensorTable tensors;
  try {
    tensors = parse(std::make_shared<detail::ByteSource>(bytes));
    tensors = renamed(std::move(tensors), detail::NameMap(detail::JsonNode()), {});
  } catch (const Error&) {
    return 0;
  }
  for (const auto& [name, stored] : tensors) {
    const auto is_small = [](Index size) { return size > 0 && size <= 256; };
    if (!stored.format || stored.shape.empty() || stored.shape.size() > 3) continue;
    if (!std::all_of(stored.shape.begin(), stored.shape.end(), is_small)) continue;
    const detail::StoredTensor matrix = stored.shape.size() == 3 ? stored.at(stored.rows() - 1) : stored;
    std::vector<double> numbers(to_size(matrix.rows() * matrix.cols()));
    read_rows(matrix, Format::f64, numbers.data());
  }
  return 0;
}

}  // namespace gyre::test
