#pragma once

#include <string_view>

#include "gyre/io/json/node.hpp"
#include "gyre/io/tensors/tensor_names.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

/// A "model_type" of transformers: the layers that its config.json describes, and the names of their tensors.
struct Family {
  std::string_view name;
  Config (*read)(const JsonNode& settings);
  TensorNames (*names)();
};

}  // namespace gyre::detail
