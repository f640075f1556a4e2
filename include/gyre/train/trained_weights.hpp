#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gyre/train/origin.hpp"
#include "gyre/train/tape/learning.hpp"

namespace gyre {

/// A tensor that is being trained, and where its numbers start in the flat vectors.
struct TrainedTensor : Parameter {
  Index offset = 0;
};

namespace detail {

/// Numbers that start as zeros, on a cache line, so that Eigen sums them alike wherever they were allocated.
template <class Scalar>
class FlatVector {
 public:
  explicit FlatVector(Index size = 0) : bytes_(size * Index{sizeof(Scalar)}) {
    std::fill_n(data(), size, Scalar{0});
  }
  FlatVector(FlatVector&&) noexcept = default;  // a copy would share the numbers
  FlatVector& operator=(FlatVector&&) noexcept = default;

  [[nodiscard]] Scalar* data() const { return reinterpret_cast<Scalar*>(bytes_.data()); }
  [[nodiscard]] Index size() const { return bytes_.size() / Index{sizeof(Scalar)}; }
  [[nodiscard]] View<Scalar> of(const TrainedTensor& tensor) const {
    return view_of(data() + tensor.offset, tensor.rows(), tensor.cols());
  }

 private:
  Buffer bytes_;
};

/// A model's weights in training: either all in one flat vector, or frozen as they were stored, with just an
/// adapter in that vector.
template <Tuned Scalar>
class TrainedWeights {
 public:
  explicit TrainedWeights(const Origin& origin) : adapter_(origin.adapter.modules) {
    adapter_ ? read_frozen_and_adapter(origin) : read_all(origin);
    gradients = FlatVector<Scalar>(values.size());
  }

  [[nodiscard]] const TrainedTensor& tensor(const std::string& name) const {
    const auto found = index_.find(name);
    require(found != index_.end(), "no tensor that is being trained has the name {}", in_quotes(name));
    return tensors[found->second];
  }

  /// The model's parameters, without any adapter. A model that they are `lent` to must not outlive this.
  [[nodiscard]] TensorSource source(bool lent) const {
    return [this, lent](const std::string& name, const std::vector<Index>& shape) {
      const Format format = adapter_ ? frozen_.at(name).first : kFormatOf<Scalar>;
      const auto* bytes = adapter_ ? frozen_.at(name).second.data()
                                   : reinterpret_cast<const std::byte*>(values.of(tensor(name)).data());
      const Index row_bytes = (shape.size() > 1 ? shape.back() : 1) * element_bytes(format);
      const auto read = [=](Index first, Index rows, void* into) {
        std::memcpy(into, bytes + first * row_bytes, to_size(rows * row_bytes));
      };
      return TensorReader{.format = format, .read = read, .lent = lent ? bytes : nullptr};
    };
  }

  /// The adapter as it is now; null if there is none.
  [[nodiscard]] std::shared_ptr<const LoraAdapter> adapter() const {
    if (!adapter_) return nullptr;
    LoraAdapter now = *adapter_;
    for (LoraModule& module : now) {
      module.a = values.of(tensor(peft_name(module.name, 'A'))).template cast<float>();
      module.b = values.of(tensor(peft_name(module.name, 'B'))).template cast<float>();
    }
    return std::make_shared<const LoraAdapter>(std::move(now));
  }

  /// With gradients that go to `sums`.
  [[nodiscard]] Learning<Scalar> learning(const Config& config, const FlatVector<Scalar>& sums) const {
    Learning<Scalar> learning;
    if (!adapter_) {
      for (const TrainedTensor& each : tensors)
        learning.gradients[each.name] = {sums.of(each).data(), to_size(each.size())};
      return learning;
    }
    std::map<std::string, Index> heights;
    for_each_parameter(config,
                       [&](const Parameter& parameter) { heights[parameter.name] = parameter.rows(); });
    for (const LoraModule& module : *adapter_) {
      const TrainedTensor& a = tensor(peft_name(module.name, 'A'));
      const TrainedTensor& b = tensor(peft_name(module.name, 'B'));
      for (const auto& [name, first] : module.parameters) {
        learning.adapters.emplace(
            name, LowRank<Scalar>{values.of(a), values.of(b).slice(first, heights[name]), sums.of(a),
                                  sums.of(b).slice(first, heights[name]), module.scale});
      }
    }
    return learning;
  }

  std::vector<TrainedTensor> tensors;
  FlatVector<Scalar> values, gradients;
  std::uint64_t checksum = 0;  // of the model's parameters as they started, by which a resumed run knows them

 private:
  void declare(const Parameter& parameter) {
    if (!index_.try_emplace(parameter.name, tensors.size()).second) return;  // two layers share it
    tensors.push_back({parameter, size_});
    size_ += parameter.size();
  }

  /// Like FNV-1a, eight bytes at a time. Stored runs hold these sums, so it cannot change.
  void add_to_checksum(const void* numbers, Index bytes) {
    for (Index first = 0; first + 8 <= bytes; first += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, static_cast<const std::byte*>(numbers) + first, sizeof(word));
      checksum = (std::rotl(checksum, 5) ^ word) * 0x100'0000'01B3U;
    }
  }

  void read_all(const Origin& origin) {
    for_each_parameter(origin.config, [&](const Parameter& parameter) {
      require(parameter.in_kernel, "{} cannot be trained: no kernel with a backward pass takes it",
              parameter.name);
      declare(parameter);
    });
    values = FlatVector<Scalar>(size_);
    WeightReader<Scalar> reader(origin.weights);
    for (const TrainedTensor& each : tensors) reader.read_into(each, values.of(each));
    if (!origin.fresh) add_to_checksum(values.data(), size_ * Index{sizeof(Scalar)});  // else the seed tells
  }

  void read_frozen_and_adapter(const Origin& origin) {
    Arena arena((std::min)(parameter_counts(origin.config).total, std::int64_t{256} << 20));
    for_each_parameter(origin.config, [&](const Parameter& parameter) {
      const TensorReader stored = origin.weights(parameter.name, parameter.shape);
      const Buffer bytes = arena.allocate(parameter.size() * element_bytes(stored.format));
      stored.read(0, parameter.rows(), bytes.data());
      require(all_finite(stored.format, bytes.data(), parameter.size()),
              "{} holds a NaN or an infinite weight", stored.origin.empty() ? parameter.name : stored.origin);
      add_to_checksum(bytes.data(), bytes.size());
      frozen_[parameter.name] = {stored.format, bytes};
    });
    for (const LoraModule& module : *adapter_) {
      declare({peft_name(module.name, 'A'), {module.a.rows(), module.a.cols()}});
      declare({peft_name(module.name, 'B'), {module.b.rows(), module.b.cols()}});
    }
    values = FlatVector<Scalar>(size_);
    for (const LoraModule& module : *adapter_) {
      values.of(tensor(peft_name(module.name, 'A'))) = module.a.cast<Scalar>();
      values.of(tensor(peft_name(module.name, 'B'))) = module.b.cast<Scalar>();
    }
  }

  std::shared_ptr<const LoraAdapter> adapter_;  // as it started
  std::map<std::string, std::pair<Format, Buffer>> frozen_;
  std::map<std::string, std::size_t> index_;  // into `tensors`
  Index size_ = 0;
};

}  // namespace detail
}  // namespace gyre
