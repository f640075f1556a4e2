#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/adapter/read_adapter.hpp"
#include "gyre/io/config/config_files.hpp"
#include "gyre/io/find_weights.hpp"
#include "gyre/io/load_options.hpp"
#include "gyre/io/quantized/reader.hpp"
#include "gyre/io/tensors/placement.hpp"
#include "gyre/io/tensors/rename.hpp"
#include "gyre/io/weight_files.hpp"
#include "gyre/kernels/weights/tensor_source.hpp"

namespace gyre {
namespace detail {

/// A decoder that only gives hidden states need not have its head. The embedding then stands in for it.
enum class Head { wanted, unread };

}  // namespace detail

/// An open checkpoint whose config, tensor names and shapes all agree. No weight has been read yet.
/// It and its sources share open files, so use them from one thread at a time. If a file changes from now on,
/// reading the weights is an error.
class Checkpoint {
 public:
  /// A model's folder, its folder in Hugging Face's cache, a weights file or a shard index.
  explicit Checkpoint(const std::filesystem::path& path, const LoadOptions& options = {},
                      detail::Head head = detail::Head::wanted) {
    const std::filesystem::path folder = model_folder(path);
    folder_ = std::filesystem::absolute(folder);
    detail::ConfigKeys keys;
    if (!options.config) {
      stamps_.emplace_back(detail::path_in(folder, "config.json"));
      keys.add_folder(folder);
    }
    const std::filesystem::path file = detail::is_folder(path) ? weights_in(folder, keys, options) : path;
    const std::string name = detail::path_text(file);
    detail::WeightFiles files = name.ends_with(".json") ? detail::read_shards(file, folder)
                                                        : detail::read_weight_file(file, options.state_dict);
    stamps_.append_range(files.stamps);
    open(name, std::move(files), keys, options, head);
    if (!adapter_.modules && detail::is_folder(path) && detail::holds_adapter(folder))
      adapter_ = detail::read_adapter(folder, layout());
  }

  /// One safetensors file or torch.save archive, whose bytes must outlive this object and its sources.
  explicit Checkpoint(std::span<const std::byte> bytes, const LoadOptions& options = {}) {
    const auto file = std::make_shared<detail::ByteSource>(bytes);
    detail::ConfigKeys keys;
    open(file->name(),
         detail::within(file->name(), [&] { return read_weight_file(file, options.state_dict); }), keys,
         options);
  }

  // With these declared a move copies, so a checkpoint that was moved from keeps working.
  Checkpoint(const Checkpoint&) = default;
  Checkpoint& operator=(const Checkpoint&) = default;

  [[nodiscard]] const Config& config() const { return config_; }

  /// The config's "model_type"; "native" for gyre's own layout; "custom" with LoadOptions::config.
  [[nodiscard]] std::string_view family() const { return family_; }

  /// How one of `parameters(config())` is stored.
  [[nodiscard]] Format format_of(const std::string& parameter) const {
    return quantized_ ? quantized_->format_of(parameter) : placement_->reader_of(parameter).format();
  }

  /// The size of all parameters as they are stored, a tied head counted once.
  [[nodiscard]] Index weight_bytes() const { return quantized_ ? quantized_->bytes() : placement_->bytes(); }

  /// The coarsest format in a model that `quantize` saved; `stored` for any other.
  [[nodiscard]] Weights weights() const {
    return quantized_ ? quantized_->manifest().weights : Weights::stored;
  }

  /// For work that needs the exact weights.
  void require_unquantized() const {
    require(!quantized_,
            "{}: the model is quantized to {}, so it cannot be trained, take an adapter or be quantized "
            "again; use the model that it was made from",
            name_, name_of(weights()));
  }

  /// For gyre's own use: which tensors hold the parameters, the keys of the config, any adapter, and the
  /// folder, which is empty for bytes in memory.
  [[nodiscard]] const detail::CheckpointLayout& layout() const {
    require_unquantized();
    return placement_->layout();
  }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const detail::Json& keys() const { return keys_; }
  [[nodiscard]] const detail::PeftAdapter& adapter() const { return adapter_; }

  /// The weights, for Transformer's constructor, with any adapter merged in.
  [[nodiscard]] TensorSource source(decltype(LoadOptions::progress) progress = {}) const {
    const TensorSource base = base_source(std::move(progress));
    return adapter_.modules ? merged_weights(base, adapter_.modules) : base;
  }

  /// The weights as they are stored.
  [[nodiscard]] TensorSource base_source(decltype(LoadOptions::progress) progress = {}) const {
    require_unchanged(stamps_);
    const auto loading =
        std::make_shared<Loading>(Loading{placement_, stamps_, std::move(progress), weight_bytes()});
    if (quantized_) {
      const auto reader =
          std::make_shared<detail::QuantizedReader>(quantized_, std::bind_front(&Loading::count, loading));
      return std::bind_front(&detail::QuantizedReader::open, reader);
    }
    placement_->require_tied_head_is_embedding();
    return [loading](const std::string& name, const std::vector<Index>& shape) {
      const detail::ParameterReader stored = loading->placement->reader_of(name);
      const std::vector<Index> stored_shape = stored.shape();
      require(stored_shape == shape, "the checkpoint's {} has shape {}, not {}", name, stored_shape, shape);
      const auto read = [reader = stored, loading](Index first_row, Index rows, void* into) mutable {
        reader.read(first_row, rows, static_cast<std::byte*>(into));
        loading->count(rows * reader.row_bytes());
      };
      return TensorReader{stored.format(), read, stored.top().origin()};
    };
  }

 private:
  /// What all the readers of one source share.
  struct Loading {
    std::shared_ptr<const detail::Placement> placement;
    std::vector<detail::FileStamp> stamps;
    decltype(LoadOptions::progress) progress;
    Index bytes_in_all;
    Index bytes_read = 0;

    void count(Index bytes) {
      bytes_read += bytes;
      // Each read checks its own file. This finds a writer that has reached only shards that are already
      // read.
      if (bytes_read == bytes_in_all) require_unchanged(stamps);
      if (progress) progress(bytes_read, bytes_in_all);
    }
  };

  static void require_unchanged(const std::vector<detail::FileStamp>& stamps) {
    for (const detail::FileStamp& stamp : stamps) {
      detail::within(detail::path_text(stamp.path()), [&] { stamp.require_unchanged(); });
    }
  }

  static std::filesystem::path weights_in(const std::filesystem::path& folder, detail::ConfigKeys keys,
                                          const LoadOptions& options) {
    if (options.config) keys.add_folder_if_it_names_weights(folder);
    keys.add_callers(options.config_json);
    std::filesystem::path file = detail::find_weights(folder, keys);
    if (file.empty()) detail::refuse_lone_adapter(folder);
    require(
        !file.empty(),
        "{}: it has no weights; gyre looks for model.safetensors, a shard index, or one file from torch.save",
        detail::path_text(folder));
    require(detail::is_listed(file), "{}: there is no such file, though transformers_weights in {} names it",
            detail::path_text(file), keys.places());
    return file;
  }

  static void refuse_adapter_tensors(const detail::TensorTable& tensors) {
    for (const auto& [name, tensor] : tensors) {
      if (!name.contains(".lora_")) continue;
      fail(
          "{} is of a LoRA adapter; load its base model, and give the folder that PEFT's save_pretrained "
          "wrote "
          "as the adapter",
          tensor.origin());
    }
  }

  void open(const std::string& name, detail::WeightFiles&& files, detail::ConfigKeys& keys,
            const LoadOptions& options, detail::Head head = detail::Head::wanted) {
    name_ = name;
    if (files.manifest && keys.settings().size() == 0) {
      files.config = files.manifest->config;
      keys.set_generation_keys(files.manifest->generation_config);
    }
    if (!options.config) keys.add(std::format("the config in {}", name), std::move(files.config));
    keys.add_callers(options.config_json);
    detail::TensorTable tensors = std::move(files.tensors);
    if (!files.manifest) {
      const auto names = detail::within(keys.places(), [&] { return detail::NameMap(keys.settings()); });
      tensors = detail::within(name, [&] { return renamed(std::move(tensors), names, options.rename); });
    }
    refuse_adapter_tensors(tensors);
    detail::TensorNames tensor_names;
    if (options.config) {
      config_ = Config(*options.config);
      validate(config_);
      tensor_names = detail::likeliest_names(config_, tensors);
    } else {
      detail::FamilyConfig read = keys.read(name, tensors);
      family_ = read.family;
      config_ = std::move(read.config);
      tensor_names = std::move(read.names);
      keys_ = keys.settings().json();
    }
    if (options.context_length) set_context_length(config_, *options.context_length);
    if (head == detail::Head::unread && !files.manifest && !config_.encoder &&
        !std::exchange(config_.tied_head, true)) {
      const detail::TensorFinder finder(tensor_names, config_, tensors);
      tensors.erase(finder.choose(finder.candidates(detail::kHead)).tensor);
    }
    detail::within(name, [&] {
      if (files.manifest)
        quantized_ = std::make_shared<const detail::QuantizedFile>(config_, std::move(*files.manifest),
                                                                   std::move(tensors));
      else
        placement_ = std::make_shared<const detail::Placement>(config_, tensors, tensor_names, files.bytes);
    });
    if (!options.adapter.empty()) adapter_ = detail::read_adapter(options.adapter, layout());
  }

  Config config_;
  std::string_view family_ = "custom";
  std::string name_;  // of the weights' file
  std::filesystem::path folder_;
  std::shared_ptr<const detail::Placement> placement_;  // it has one of these two
  std::shared_ptr<const detail::QuantizedFile> quantized_;
  detail::Json keys_;
  detail::PeftAdapter adapter_;
  std::vector<detail::FileStamp> stamps_;  // of the files that the config and the weights are from
};

namespace detail {

/// The keys of a JSON file, or of a folder that has no weights. Empty for whatever `load` takes.
inline std::optional<ConfigKeys> config_alone(const std::filesystem::path& path) {
  const std::filesystem::path folder = model_folder(path);
  const std::string name = path_text(path);
  ConfigKeys keys;
  if (is_folder(path)) {
    keys.add_folder(folder);
    if (is_listed(find_weights(folder, keys))) return std::nullopt;
    if (keys.settings().size() == 0) refuse_lone_adapter(folder);
  } else {
    if (!name.ends_with(".json") || name.ends_with(".index.json")) return std::nullopt;
    keys.add_file(path);
  }
  return keys;
}

}  // namespace detail

/// The config of whatever `load` takes, of a folder that has no weights, or of a JSON file. Reads no weights.
inline Config read_config(const std::filesystem::path& path) {
  const std::optional keys = detail::config_alone(path);
  return keys ? keys->read(detail::path_text(path), {}).config : Checkpoint(path).config();
}

}  // namespace gyre
