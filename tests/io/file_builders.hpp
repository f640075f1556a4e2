#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace gyre::test {

inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string little_endian(std::uint64_t value, int width) {
  std::string bytes;
  for (int byte = 0; byte < width; ++byte) bytes += static_cast<char>(value >> (8 * byte));
  return bytes;
}

inline std::string safetensors_of(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

/// A zip64 archive of stored members, to be written at `offset` of its file.
inline std::string zip_of(const std::map<std::string, std::string>& members, std::uint64_t offset = 0) {
  const auto zeros = [](std::size_t count) { return std::string(count, '\0'); };
  const std::string in_extra = little_endian(0xFFFF'FFFF, 4);
  std::string body;
  std::string directory;
  for (const auto& [name, data] : members) {
    const std::string name_size = little_endian(name.size(), 2);
    const std::string size = little_endian(data.size(), 8);
    const std::string place = little_endian(offset + body.size(), 8);
    const std::string extra_size = little_endian(28, 2);
    const std::string extra_kind = little_endian(1, 2) + little_endian(24, 2);
    for (const std::string& field : {"PK\1\2" + zeros(16), in_extra, in_extra, name_size, extra_size,
                                     zeros(10), in_extra, name, extra_kind, size, size, place}) {
      directory += field;
    }
    for (const std::string& field : {"PK\3\4" + zeros(22), name_size, zeros(2), name, data}) body += field;
  }
  const std::uint64_t start = offset + body.size();
  const std::string end64 =
      "PK\6\6" + zeros(36) + little_endian(directory.size(), 8) + little_endian(start, 8);
  const std::string locator = "PK\6\7" + zeros(4) + little_endian(start + directory.size(), 8) + zeros(4);
  return body + directory + end64 + locator + "PK\5\6" + zeros(18);
}

}  // namespace gyre::test
