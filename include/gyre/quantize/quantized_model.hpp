#pragma once

#include <filesystem>
#include <ostream>
#include <set>
#include <string>

#include "gyre/io/checkpoint.hpp"
#include "gyre/io/companions.hpp"
#include "gyre/model/encoder/encoder.hpp"
#include "gyre/model/transformer.hpp"
#include "gyre/quantize/options.hpp"
#include "gyre/quantize/plan.hpp"

namespace gyre {
namespace detail {

/// What a quantized model's folder takes over from that of its source.
inline std::set<std::string> files_to_copy(const std::filesystem::path& source) {
  std::set<std::string> names = companions_in(source);
  names.merge(sentence_files_in(source));
  return names;
}

/// Refuses a folder in which saving would replace someone's work, or leave a file of another model.
inline void require_may_save(const std::filesystem::path& folder, const std::filesystem::path& source,
                             const Json& keys) {
  require(!folder.empty(), "the folder's name is empty");
  if (!is_listed(folder)) return;
  require(is_folder(folder), "{} is a file, not a folder", path_text(folder));
  std::set<std::string> replaced{std::string(kQuantizedWeights)};
  if (!keys.is_null()) replaced.emplace(kModelConfig);
  for (const std::string& name : files_to_copy(source)) replaced.insert(name.substr(0, name.find('/')));
  const bool is_earlier_save = folder_lists(folder, kQuantizedWeights);
  for (const std::string& name : folder_entries(folder)) {
    require(name.starts_with('.') || (is_earlier_save && replaced.contains(name)),
            "{} holds {}; give a new or empty folder, or one that this model was quantized into before",
            path_text(folder), in_quotes(name));
  }
}

}  // namespace detail

/// What `quantize` returns. Immutable; copies, and the models made from it, share the weights.
class QuantizedModel {
 public:
  /// For gyre's own use.
  QuantizedModel(const Checkpoint& source, detail::PackedMatrices matrices, detail::PlainTensors others,
                 const QuantizeReport& report)
      : parts_(Parts{source.config(), detail::without_file_keys(source.keys()), source.folder(),
                     std::move(matrices), std::move(others), report}) {}

  [[nodiscard]] const Config& config() const { return parts_->config; }
  [[nodiscard]] const QuantizeReport& report() const { return parts_->report; }

  [[nodiscard]] Transformer<float> transformer() const { return {config(), source()}; }
  [[nodiscard]] Encoder<float> encoder() const { return {config(), source()}; }

  /// The weights file alone, to a binary stream whose state then says whether it worked. It holds the config
  /// too.
  void write(std::ostream& out) const {
    detail::QuantizedWriter(parts_->keys, parts_->matrices, parts_->others).write(out);
  }

  /// Writes a folder that `load` opens, with the tokenizer's and other files of the source's folder. It must
  /// be new or empty, or hold an earlier save of this model.
  void save(const std::filesystem::path& folder) const {
    detail::require_may_save(folder, parts_->folder, parts_->keys);
    detail::writing(folder, [&] { std::filesystem::create_directories(folder); });
    // First, since it marks the folder as one that may be saved to again.
    replace_file(detail::path_in(folder, detail::kQuantizedWeights), [&](std::ostream& out) { write(out); });
    if (!parts_->keys.is_null())
      detail::write_config(detail::path_in(folder, detail::kModelConfig), parts_->keys);
    detail::copy_files(detail::files_to_copy(parts_->folder), parts_->folder, folder);
  }

 private:
  struct Parts {
    Config config;
    detail::Json keys;
    std::filesystem::path folder;  // of the source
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
