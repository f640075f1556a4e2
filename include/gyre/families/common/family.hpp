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
  std::string_view wrapper = {};  // the "model_type" of a multimodal model that has this one as its text part
  bool reads_per_layer_config = false;
};

}  // namespace gyre::detail
