#pragma once

#include <array>
#include <filesystem>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "gyre/io/companions.hpp"
#include "gyre/io/safetensors/writer.hpp"
#include "gyre/train/trainable.hpp"

// Writes a model in the form that it came in, so that whatever read the one reads the other.

namespace gyre {
namespace detail {

inline constexpr std::string_view kModelWeights = "model.safetensors";

/// A tensor of the checkpoint as [all its leading axes, its last], from the pieces of `numbers` that it
/// holds.
template <class Scalar>
Matrix<Scalar> assemble(const TensorPlan& plan, const TrainedWeights<Scalar>& weights,
                        const FlatVector<Scalar>& numbers) {
  const Index cols = plan.first_parameter().cols();
  Index height = 0;
  for (const ParameterRows& piece : plan.matrices.front()) height += piece.rows;
  const Index count = std::ssize(plan.matrices);
  Matrix<Scalar> all(count * (plan.transposed ? cols : height), plan.transposed ? height : cols);
  for (Index matrix = 0; matrix < count; ++matrix) {
    for (Index first = 0; const ParameterRows& piece : plan.matrices[to_size(matrix)]) {
      const View<Scalar> rows =
          numbers.of(weights.tensor(piece.parameter.name)).slice(piece.first_row, piece.rows);
      if (plan.transposed)
        copy(rows.transpose(), all.block(matrix * cols, first, cols, piece.rows));
      else
        copy(rows, all.middleRows(matrix * height + first, piece.rows));
      first += piece.rows;
    }
  }
  return all;
}

/// Its weights or its gradients, under the names and shapes of the checkpoint or of the adapter's file.
template <class Scalar>
SafetensorsWriter as_stored(const Trainable<Scalar>& model, const FlatVector<Scalar>& numbers) {
  SafetensorsWriter writer;
  writer.note("format", "pt");  // which transformers looks for
  for (const TensorPlan& plan : model.origin().stored_tensors()) {
    if (writer.has(plan.name)) continue;  // two layers share it
    writer.add_later<Scalar>(plan.name, plan.shape(),
                             [&] { return assemble(plan, model.trained_weights(), numbers); });
  }
  return writer;
}

template <class Scalar>
std::string_view weights_name(const Trainable<Scalar>& model) {
  return model.has_adapter() ? kAdapterWeights : kModelWeights;
}

template <class Scalar>
std::string_view config_name(const Trainable<Scalar>& model) {
  return model.has_adapter() ? kAdapterConfig : kModelConfig;
}

/// The config as it was read, less what was true only of the weights' old files. Null if there is none.
template <class Scalar>
Json saved_keys(const Trainable<Scalar>& model) {
  const Origin& origin = model.origin();
  Json keys = without_file_keys(model.has_adapter() ? origin.adapter.keys : origin.keys);
  if (keys.is_null()) return keys;
  if (model.has_adapter() && !origin.folder.empty())
    keys["base_model_name_or_path"] = path_text(origin.folder);
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (keys.contains(key)) keys[key] = std::is_same_v<Scalar, float> ? "float32" : "float64";
  }
  return keys;
}

/// All of a saved model but its weights.
template <class Scalar>
void save_description(const Trainable<Scalar>& model, const std::filesystem::path& folder) {
  const std::filesystem::path config = path_in(folder, config_name(model));
  const Json keys = saved_keys(model);
  writing(folder, [&] { std::filesystem::create_directories(folder); });
  if (!keys.is_null()) write_text(config, config_text(keys));
  const std::filesystem::path& source = model.origin().folder;
  if (!model.has_adapter()) write_files(read_files(companions_in(source), source), folder);
}

}  // namespace detail

/// Writes a folder that `load` opens, and transformers too if the model came from there; or, for a model with
/// an adapter, just the adapter, as PEFT does. Each file replaces any of its name, whole or not at all.
template <class Scalar>
void save(const Trainable<Scalar>& model, const std::filesystem::path& folder) {
  require(model.has_adapter() || !detail::holds_adapter(folder),
          "{} holds an adapter, which would be applied to the saved model", detail::path_text(folder));
  require(!detail::saved_keys(model).is_null() || !detail::folder_lists(folder, detail::kModelConfig),
          "{} holds a config.json, which would not describe the saved model", detail::path_text(folder));
  detail::save_description(model, folder);
  const SafetensorsWriter writer = detail::as_stored(model, model.trained_weights().values);
  replace_file(detail::path_in(folder, detail::weights_name(model)),
               [&](std::ostream& file) { writer.write(file); });
}

/// Writes the gradients as safetensors, under the names and shapes that `save` gives the weights.
template <class Scalar>
void write_gradients(const Trainable<Scalar>& model, std::ostream& out) {
  detail::as_stored(model, model.trained_weights().gradients).write(out);
}

}  // namespace gyre
