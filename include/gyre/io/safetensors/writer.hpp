#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/format.hpp"
#include "gyre/core/matrix.hpp"

namespace gyre {

/// Gathers row-major arrays, and writes them as one safetensors file. It copies no numbers, so they must
/// outlive it.
class SafetensorsWriter {
 public:
  void add(const std::string& name, const std::vector<Index>& shape, std::span<const float> numbers) {
    add_span(name, shape, numbers);
  }
  void add(const std::string& name, const std::vector<Index>& shape, std::span<const double> numbers) {
    add_span(name, shape, numbers);
  }
  void add(const std::string& name, const std::vector<Index>& shape, std::span<const std::int32_t> numbers) {
    add_span(name, shape, numbers);
  }

  /// An array that is made only while it is written, so that no two are held at once.
  template <Tuned Scalar>
  void add_later(const std::string& name, const std::vector<Index>& shape,
                 std::function<Matrix<Scalar>()> make) {
    const Index count = declare<Scalar>(name, shape);
    arrays_.emplace_back([name, count, make = std::move(make)](std::ostream& out) {
      const Matrix<Scalar> numbers = make();
      require(numbers.size() == count, "{} has {} numbers, not {}", name, numbers.size(), count);
      put(out, std::span(numbers.data(), to_size(count)));
    });
  }

  /// An array of any of safetensors' types, such as "BF16", all of whose bytes `put_bytes` writes in its
  /// turn.
  void add_raw(const std::string& name, std::string_view type, Index number_bytes,
               const std::vector<Index>& shape, std::function<void(std::ostream&)> put_bytes) {
    declare(name, type, number_bytes, shape);
    arrays_.push_back(std::move(put_bytes));
  }

  [[nodiscard]] bool has(const std::string& name) const { return header_.contains(name); }

  /// Adds to the header's "__metadata__".
  void note(const std::string& key, const std::string& value) { header_["__metadata__"][key] = value; }

  /// To a binary stream, whose state then says whether it worked.
  void write(std::ostream& out) const {
    static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");
    std::string header = header_.dump();
    header.resize(to_size(round_up(std::ssize(header), 8)), ' ');  // aligns the numbers
    const std::uint64_t length = header.size();
    put(out, std::span(&length, 1));
    out.write(header.data(), std::ssize(header));
    for (auto array = arrays_.begin(); array != arrays_.end() && out; ++array) (*array)(out);
  }

 private:
  template <class Number>
  static void put(std::ostream& out, std::span<const Number> numbers) {
    out.write(reinterpret_cast<const char*>(numbers.data()), static_cast<Index>(numbers.size_bytes()));
  }

  static double size_of(const std::vector<Index>& shape) {
    if (std::ranges::any_of(shape, [](Index size) { return size < 0; })) return -1;
    return std::ranges::fold_left(
        shape, 1.0, [](double product, Index size) { return product * static_cast<double>(size); });
  }

  template <class Number>
  void add_span(const std::string& name, const std::vector<Index>& shape, std::span<const Number> numbers) {
    require(size_of(shape) == static_cast<double>(numbers.size()),
            "{} has {} numbers, which do not fill the shape {}", name, numbers.size(), shape);
    declare<Number>(name, shape);
    arrays_.emplace_back([numbers](std::ostream& out) { put(out, numbers); });
  }

  /// Returns how many numbers it has.
  template <class Number>
  Index declare(const std::string& name, const std::vector<Index>& shape) {
    const char* type = std::is_integral_v<Number> ? "I32" : std::is_same_v<Number, float> ? "F32" : "F64";
    return declare(name, type, sizeof(Number), shape);
  }

  Index declare(const std::string& name, std::string_view type, Index number_bytes,
                const std::vector<Index>& shape) {
    require(name != "__metadata__" && !has(name), "the name {} is taken", name);
    require(size_of(shape) >= 0 && size_of(shape) < 0x1p53, "{} has the shape {}", name, shape);
    const auto count = static_cast<Index>(size_of(shape));
    const std::size_t begin = std::exchange(end_, end_ + to_size(count * number_bytes));
    header_[name] = {{"dtype", type}, {"shape", shape}, {"data_offsets", {begin, end_}}};
    return count;
  }

  nlohmann::json header_ = nlohmann::json::object();
  std::vector<std::function<void(std::ostream&)>> arrays_;
  std::size_t end_ = 0;  // of the arrays, in bytes
};

}  // namespace gyre
