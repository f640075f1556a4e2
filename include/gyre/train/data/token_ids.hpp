#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/byte_source.hpp"
#include "gyre/train/data/spool.hpp"

// Token ids as NumPy saves them, or as bare numbers.

namespace gyre {
namespace detail {

/// Where a file's ids lie: [rows, length], of `width` bytes each.
struct IdArray {
  Index offset;
  Index width;
  Index rows;
  Index length;
  bool signed_shorts = false;
};

/// The header is a Python dictionary: {'descr': '<u2', 'fortran_order': False, 'shape': (1000,), }.
inline IdArray read_npy_header(ByteSource& file) {
  const Index length_bytes = file.header(6, 1, "its version") == "\x01" ? 2 : 4;
  const Index size =
      FieldReader(file.header(8, length_bytes, "its header's length")).size(to_size(length_bytes));
  const std::string header = file.header(8 + length_bytes, size, "its header", Index{1} << 16);
  const auto value_of = [&](std::string_view key, char opening, char closing) {
    const std::size_t begin = header.find(opening, header.find(':', header.find(key)));
    const std::size_t end = header.find(closing, begin + 1);
    require(begin != std::string::npos && end != std::string::npos, "its header has no {}", key);
    return header.substr(begin + 1, end - begin - 1);
  };
  const std::string type = value_of("'descr'", '\'', '\'');
  require(type == "|u1" || type == "<u2" || type == "<i2" || type == "<u4" || type == "<i4" ||
              type == "<u8" || type == "<i8",
          "its numbers are of type {}; token ids are little-endian integers, such as uint16",
          in_quotes(type));
  std::vector<Index> shape;
  const std::string sizes = value_of("'shape'", '(', ')');
  for (std::size_t at = sizes.find_first_not_of(", "); at != std::string::npos;) {
    const auto [end, error] =
        std::from_chars(sizes.data() + at, sizes.data() + sizes.size(), shape.emplace_back());
    require(error == std::errc{} && shape.back() >= 0, "its shape is ({})", printable(sizes));
    at = sizes.find_first_not_of(", ", to_size(end - sizes.data()));
  }
  require(shape.size() == 1 || shape.size() == 2,
          "its shape is {}; token ids are one sequence, or one in each row", shape);
  const IdArray array{8 + length_bytes + size, type.back() - '0', shape.size() == 2 ? shape.front() : 1,
                      shape.back(), type == "<i2"};
  require(array.rows == 1 || !header.contains("True"),
          "it is in Fortran order; save numpy.ascontiguousarray of it");
  file.require_range(array.offset, checked_product(checked_product(array.rows, array.length), array.width));
  return array;
}

/// Bare numbers do not say how wide they are. Read wider than they are, two ids make one that is far too
/// large, so the widest reading in which most fit the vocabulary is the right one. llm.c's files start with a
/// header.
inline IdArray infer_id_array(ByteSource& file, Index vocab_size) {
  const bool has_header =
      file.size() >= 1024 && (file.starts_with("\x88\xD8\x34\x01") || file.starts_with("\xA1\xD9\x34\x01"));
  const Index offset = has_header ? 1024 : 0;
  const Index bytes = file.size() - offset;
  const std::string sample = file.header(offset, (std::min)(bytes, Index{1} << 20), "its start");
  const bool is_text = std::ssize(sample) > 64 &&
                       std::ranges::all_of(sample, [](char byte) { return byte >= '\t' && byte < '\x7F'; });
  require(!is_text || vocab_size <= 256, "it holds text, not token ids; give it another ending");
  for (const Index width : {8, 4, 2, 1}) {
    Index fitting = 0;  // less those that do not; zeros fit any reading
    for (Index i = 0; i < std::ssize(sample) / width; ++i) {
      const std::int64_t id = id_at(sample, width, i);
      fitting += id == 0 ? 0 : id > 0 && id < vocab_size ? 1 : -1;
    }
    if ((fitting <= 0 && bytes > 0) || (width == 1 && vocab_size > 256)) continue;
    require(bytes % width == 0, "it is cut short: its ids take {} bytes each, and it has {}", width, bytes);
    return {offset, width, 1, bytes / width};
  }
  fail("read as integers of 16, 32 or 64 bits, most of its ids are outside the vocabulary of {}", vocab_size);
}

}  // namespace detail

/// A .npy file of one sequence or of one in each row, or a file of bare little-endian ids. It is read once to
/// check every id, and then as examples are asked for, so it must not change.
inline Dataset read_token_ids(const std::filesystem::path& path, Index vocab_size, Index context) {
  return detail::within(detail::path_text(path), [&] {
    const auto file = std::make_shared<detail::ByteSource>(path);
    const bool is_npy = file->starts_with("\x93NUMPY");
    require(is_npy || path.extension() != ".npy", "it is not in NumPy's format");
    const detail::IdArray array =
        is_npy ? detail::read_npy_header(*file) : detail::infer_id_array(*file, vocab_size);
    const auto bytes_of = [=](Index first, Index count) {
      std::string bytes = file->header(array.offset + first * array.width, count * array.width, "an example",
                                       detail::kMaxFileSize);
      file->require_unchanged();
      return bytes;
    };
    constexpr Index kChunk = Index{1} << 16;
    std::uint64_t checksum = detail::checksum_of({});
    for (Index first = 0; first < array.rows * array.length; first += kChunk) {
      const Index count = (std::min)(kChunk, array.rows * array.length - first);
      const std::string bytes = bytes_of(first, count);
      for (Index i = 0; i < count; ++i) {
        const std::int64_t id = detail::id_at(bytes, array.width, i, array.signed_shorts);
        require(id >= 0 && id < vocab_size, "its id at {} is {}, outside the vocabulary of {}", first + i, id,
                vocab_size);
      }
      checksum = detail::checksum_of(detail::tokens_in(bytes, array.width), checksum);
    }
    const auto read = [=](Index first, Index count) {
      return detail::tokens_in(detail::within(file->name(), [&] { return bytes_of(first, count); }),
                               array.width);
    };
    return detail::windows_of(read, array.rows, array.length, context, checksum);
  });
}

}  // namespace gyre
