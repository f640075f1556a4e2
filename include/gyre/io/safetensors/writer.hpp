#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "gyre/core/error.hpp"

namespace gyre {

/// Gathers row-major arrays, and writes them as one safetensors file. It copies no numbers, so they must
/// outlive it.
class SafetensorsWriter {
 public:
  void add(const std::string& name, const std::vector<Index>& shape, std::span<const float> numbers) {
    add(name, "F32", shape, std::as_bytes(numbers), std::ssize(numbers));
  }
  void add(const std::string& name, const std::vector<Index>& shape, std::span<const std::int32_t> numbers) {
    add(name, "I32", shape, std::as_bytes(numbers), std::ssize(numbers));
  }

  /// To a binary stream, whose state then says whether it worked.
  void write(std::ostream& out) const {
    static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");
    std::string header = header_.dump();
    header.resize(to_size(round_up(std::ssize(header), 8)), ' ');  // aligns the numbers
    const std::uint64_t length = header.size();
    out.write(reinterpret_cast<const char*>(&length), sizeof(length));
    out.write(header.data(), std::ssize(header));
    for (const auto bytes : arrays_)
      out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

 private:
  void add(const std::string& name, const char* type, const std::vector<Index>& shape,
           std::span<const std::byte> bytes, Index count) {
    require(name != "__metadata__" && !header_.contains(name), "the name {} is taken", name);
    const auto times = [](double product, Index size) { return product * static_cast<double>(size); };
    require(std::ranges::all_of(shape, [](Index size) { return size >= 0; }) &&
                std::ranges::fold_left(shape, 1.0, times) == static_cast<double>(count),
            "{} has {} numbers, which do not fill the shape {}", name, count, shape);
    header_[name] = {{"dtype", type}, {"shape", shape}, {"data_offsets", {end_, end_ + bytes.size()}}};
    arrays_.push_back(bytes);
    end_ += bytes.size();
  }

  nlohmann::json header_ = nlohmann::json::object();
  std::vector<std::span<const std::byte>> arrays_;
  std::size_t end_ = 0;  // of the arrays, in bytes
};

}  // namespace gyre
