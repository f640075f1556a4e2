#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gyre/io/tensors/stored_tensor.hpp"
#include "gyre/io/torch/pickle.hpp"
#include "gyre/io/torch/pickled_config.hpp"
#include "gyre/io/torch/zip.hpp"

namespace gyre::detail {

/// What torch.save writes: a zip of one pickle, and one member for each storage that its tensors view.
class TorchArchive {
 public:
  explicit TorchArchive(std::shared_ptr<ByteSource> file)
      : file_(std::move(file)),
        zip_(*file_),
        folder_(find_folder(zip_)),
        pickle_(zip_.read(member("data.pkl"))) {
    require(!zip_.contains(member("byteorder")) || zip_.read(member("byteorder")) == "little",
            "its numbers are big-endian; save it as safetensors");
  }

  [[nodiscard]] Json config() const { return pickled_config(pickle_.root()); }

  /// The tensors of the state dict under `key`, or with no key, of the one that is the model's.
  [[nodiscard]] TensorTable tensors(const std::string& key = "") {
    const Pickled* dict = key.empty() ? &find_state_dict() : entry_of(pickle_.root(), key);
    require(dict != nullptr && holds_tensors(*dict), "it has no state dict under {}", in_quotes(key));
    TensorTable table;
    for (std::size_t index = 0; index < dict->items.size(); index += 2) {
      const std::string_view name = dict->items[index]->text;
      const Pickled& value = *dict->items[index + 1];
      if (!is_tensor(value)) continue;
      StoredTensor tensor{.file = file_, .name = std::string(name)};
      within(std::format("tensor {}", in_quotes(name)), [&] { read_tensor(value, tensor); });
      add_tensor(table, name, std::move(tensor));
    }
    return table;
  }

 private:
  using Kind = Pickled::Kind;
  using Items = Pickled::Items;

  [[nodiscard]] std::string member(const char* name, std::string_view key = {}) const {
    return std::format("{}{}{}", folder_, name, key);
  }

  static std::string find_folder(const ZipArchive& zip) {
    const std::string name = zip.name_ending("/data.pkl");
    require(!name.empty(), "it is a zip archive, but not one from torch.save; unpack it");
    require_name_within_limits(name);
    return name.substr(0, name.rfind('/') + 1);
  }

  static bool is_tensor(const Pickled& value) {
    return value.kind == Kind::call && value.text.starts_with("_rebuild_");
  }

  static bool holds_tensors(const Pickled& value) {
    if (value.kind != Kind::dict) return false;
    for (std::size_t index = 1; index < value.items.size(); index += 2) {
      if (is_tensor(*value.items[index])) return true;
    }
    return false;
  }

  /// Under a customary key; else the only dict of tensors in the root; else the root itself.
  [[nodiscard]] const Pickled& find_state_dict() {
    const Pickled& root = pickle_.root();
    constexpr std::string_view kAdvice = "; save model.state_dict()";
    require(root.kind == Kind::dict, "it holds a whole module or another object, not a dict{}", kAdvice);
    for (const char* key : {"model", "model_state_dict", "state_dict", "model_state", "module"}) {
      const Pickled* value = entry_of(root, key);
      if (value != nullptr && holds_tensors(*value)) return *value;
    }
    SomeNames keys;
    const Pickled* found = &root;
    for (std::size_t index = 0; index < root.items.size(); index += 2) {
      Pickled& value = *root.items[index + 1];
      if (std::exchange(value.searched, true) || !holds_tensors(value)) continue;
      keys.add(root.items[index]->text);
      found = &value;
    }
    for (Pickled* item : root.items) item->searched = false;
    require(keys.count() <= 1,
            "it has several state dicts, {}; save the one to run under \"model\", or name it in "
            "LoadOptions::state_dict",
            keys);
    require(holds_tensors(*found), "it has no state dict{}", kAdvice);
    return *found;
  }

  static void expect(bool condition) { require(condition, "its record is damaged{}", kFetchAgain); }

  static const Items& tuple_of(const Pickled* value, std::size_t least) {
    expect(value->kind == Kind::list && value->items.size() >= least);
    return value->items;
  }

  static Index size_of(const Pickled* value) {
    expect(value->kind == Kind::integer);
    return checked_size(static_cast<Index>(value->integer));
  }

  static std::vector<Index> sizes_of(const Pickled* value) {
    require_rank_within_limit(std::ssize(tuple_of(value, 0)));
    std::vector<Index> sizes;
    for (const Pickled* item : value->items) sizes.push_back(size_of(item));
    return sizes;
  }

  static std::optional<Format> format_of(std::string_view storage_type) {
    if (storage_type == "DoubleStorage") return Format::f64;
    if (storage_type == "FloatStorage") return Format::f32;
    if (storage_type == "BFloat16Storage") return Format::bf16;
    if (storage_type == "HalfStorage") return Format::f16;
    return std::nullopt;
  }

  /// A function of torch's that rebuilds a tensor, and its tuple of arguments.
  struct Rebuild {
    std::string_view function;
    const Pickled* arguments;
  };

  /// Looks through the wrappers of a Parameter, and of a tensor that has attributes or is of a subclass.
  static Rebuild unwrapped(const Pickled& value) {
    constexpr int kMostWrappers = 4;  // a pickle can hold a cycle
    Rebuild call{value.text, value.arguments};
    for (int depth = 0;; ++depth) {
      expect(depth <= kMostWrappers);
      if (call.function.starts_with("_rebuild_parameter")) {
        const Pickled& data = *tuple_of(call.arguments, 1)[0];
        expect(is_tensor(data));
        call = {data.text, data.arguments};
      } else if (call.function.starts_with("_rebuild_from_type")) {
        const Items& parts = tuple_of(call.arguments, 3);  // function, class, arguments, attributes
        call = {parts[0]->text, parts[2]};
      } else {
        return call;
      }
    }
  }

  /// A tensor of a kind that gyre cannot read is left without a format; that matters only if it is needed.
  void read_tensor(const Pickled& value, StoredTensor& tensor) const {
    const Rebuild call = unwrapped(value);
    tensor.type = call.function.substr(0, kMaxNameBytes);
    // The arguments: storage, offset, shape, strides, requires_grad, hooks; then in v3 the dtype, in v2
    // flags.
    const Items& arguments = tuple_of(call.arguments, 0);
    if (call.function == "_rebuild_tensor_v3" && arguments.size() > 6) {
      tensor.type = arguments[6]->text.substr(0, kMaxNameBytes);
    }
    if (call.function != "_rebuild_tensor_v2") return;
    expect(arguments.size() >= 4 && arguments[0]->kind == Kind::persistent);
    require(arguments.size() <= 6 || arguments[6]->items.empty(), "it is a negated view; save its clone()");
    const Items& storage = tuple_of(arguments[0]->arguments, 3);  // "storage", type, key, device, count
    tensor.type = storage[1]->text.substr(0, kMaxNameBytes);
    tensor.format = format_of(tensor.type);
    tensor.shape = sizes_of(arguments[2]);
    tensor.strides = sizes_of(arguments[3]);
    expect(tensor.shape.size() == tensor.strides.size());
    if (tensor.format) place_in_storage(tensor, storage[2]->text, size_of(arguments[1]));
  }

  void place_in_storage(StoredTensor& tensor, std::string_view key, Index first) const {
    require_name_within_limits(key);
    const ByteRange storage = zip_.locate(member("data/", key));
    Index last = first;
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      if (tensor.shape[axis] == 0) return;
      if (tensor.shape[axis] == 1) tensor.strides[axis] = 0;  // it is never taken, so it may be anything
      last = checked_size(last + checked_product(tensor.shape[axis] - 1, tensor.strides[axis]));
    }
    const Index bytes = element_bytes(*tensor.format);
    require(last < storage.size / bytes, "it reaches number {} of a storage of {}", last,
            storage.size / bytes);
    tensor.offset = storage.offset + first * bytes;
  }

  std::shared_ptr<ByteSource> file_;
  ZipArchive zip_;
  std::string folder_;
  Pickle pickle_;
};

}  // namespace gyre::detail
