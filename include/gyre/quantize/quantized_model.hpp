#pragma once

#include <filesystem>
#include <ostream>
#include <string>

#include "gyre/model/encoder/encoder.hpp"
#include "gyre/model/transformer.hpp"
#include "gyre/quantize/description.hpp"
#include "gyre/quantize/options.hpp"
#include "gyre/quantize/plan.hpp"

namespace gyre {

/// What `quantize` returns. Immutable; copies, and the models made from it, share the weights.
class QuantizedModel {
 public:
  /// For gyre's own use.
  QuantizedModel(detail::ModelDescription description, detail::PackedMatrices matrices,
                 detail::PlainTensors others, const QuantizeReport& report)
      : parts_(Parts{std::move(description), std::move(matrices), std::move(others), report}) {}

  [[nodiscard]] const Config& config() const { return parts_->description.config; }
  [[nodiscard]] const QuantizeReport& report() const { return parts_->report; }

  [[nodiscard]] Transformer<float> transformer() const { return {config(), source()}; }
  [[nodiscard]] Encoder<float> encoder() const { return {config(), source()}; }

  /// The weights file alone, to a binary stream whose state then says whether it worked. It holds the config
  /// and the generation settings too.
  void write(std::ostream& out) const {
    const auto& [description, matrices, others, measured] = *parts_;
    detail::QuantizedWriter(description.keys, description.generation_keys, matrices, others).write(out);
  }

  /// Writes a folder that `load` opens, with the tokenizer's and other files of the source's folder. It must
  /// be new or empty, or differ from what this writes only in its quantized weights.
  void save(const std::filesystem::path& folder) const {
    parts_->description.require_may_save(folder);
    detail::writing(folder, [&] { std::filesystem::create_directories(folder); });
    detail::write_files(parts_->description.files, folder);
    // Last, so that a save that is cut short leaves nothing that loads without its other files.
    replace_file(detail::path_in(folder, detail::kQuantizedWeights), [&](std::ostream& out) { write(out); });
  }

 private:
  struct Parts {
    detail::ModelDescription description;
    detail::PackedMatrices matrices;
    detail::PlainTensors others;
    QuantizeReport report;
  };

  [[nodiscard]] TensorSource source() const {
    const auto others = [this](const std::string& name, const std::vector<Index>& /*shape*/) {
      const detail::PlainTensor& tensor = parts_->others.at(name);
      return TensorReader{tensor.format, [&tensor](Index first_row, Index rows, void* into) {
                            const Index row_bytes = std::ssize(tensor.numbers) / tensor.shape.front();
                            std::copy_n(tensor.numbers.data() + first_row * row_bytes, rows * row_bytes,
                                        static_cast<std::byte*>(into));
                          }};
    };
    return detail::with_matrices(others, parts_->matrices);
  }

  detail::Shared<Parts> parts_;
};

}  // namespace gyre
