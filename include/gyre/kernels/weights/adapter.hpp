#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/weights/tensor_source.hpp"

namespace gyre {

/// LoRA for one matrix of a checkpoint, which is then W + scale * B A.
struct LoraModule {
  std::string name;  // PEFT's, such as model.layers.0.self_attn.q_proj
  Matrix<float> a;   // [rank, in]
  Matrix<float> b;   // [out, rank], parameter after parameter
  double scale = 1;
  /// The model's parameters that the matrix holds, each with its first row in it.
  std::vector<std::pair<std::string, Index>> parameters = {};
};

using LoraAdapter = std::vector<LoraModule>;

/// The base's weights with an adapter merged in. Those that it changes come as f32, or as f64 if they were.
inline TensorSource merged_weights(TensorSource base, std::shared_ptr<const LoraAdapter> adapter) {
  std::map<std::string, std::pair<const LoraModule*, Index>> changed;
  for (const LoraModule& module : *adapter) {
    for (const auto& [parameter, first_row] : module.parameters) changed[parameter] = {&module, first_row};
  }
  return [base = std::move(base), adapter = std::move(adapter), changed](const std::string& name,
                                                                         const std::vector<Index>& shape) {
    TensorReader stored = base(name, shape);
    const auto found = changed.find(name);
    if (found == changed.end()) return stored;
    const auto read = [stored, adapter, place = found->second](Index first, Index rows, void* into) {
      const auto [module, first_row] = place;
      const Matrix<float> change =
          linear(view_of(module->b).slice(first_row + first, rows), view_of(module->a).transpose());
      const auto scale = static_cast<float>(module->scale);
      visit_format(stored.format, [&]<class Stored>(Stored /*type*/) {
        std::vector<Stored> numbers(to_size(change.size()));
        stored.read(first, rows, numbers.data());
        std::transform(numbers.begin(), numbers.end(), change.data(), static_cast<Wide<Stored>*>(into),
                       [=](Stored x, float more) { return static_cast<Wide<Stored>>(x) + scale * more; });
      });
    };
    return TensorReader{stored.format == Format::f64 ? Format::f64 : Format::f32, read, stored.origin};
  };
}

}  // namespace gyre
