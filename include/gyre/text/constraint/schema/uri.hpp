#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

// What `$id` and `$ref` need of URIs. These only name parts of the schema; nothing is ever fetched.

namespace gyre::detail {

/// `reference` in full, as it is meant at `base`. Neither has a fragment.
inline std::string resolve_uri(std::string_view base, std::string_view reference) {
  if (reference.empty()) return std::string(base);
  if (reference.find(':') < reference.find('/')) return std::string(reference);  // it has a scheme
  if (reference.starts_with("//")) return std::string(base.substr(0, base.find(':') + 1)).append(reference);

  const std::size_t host = base.find("://");
  const std::size_t path =
      host == std::string_view::npos ? 0 : (std::min)(base.find('/', host + 3), base.size());
  std::string_view folder = reference.starts_with('/') ? "" : base.substr(path);
  const auto go_up = [&] { folder = folder.substr(0, folder.contains('/') ? folder.rfind('/') : 0); };
  go_up();
  while (reference.starts_with("../") || reference.starts_with("./") || reference.starts_with('/')) {
    if (reference.starts_with("../")) go_up();
    reference.remove_prefix(reference.find('/') + 1);
  }
  return std::string(base.substr(0, path)).append(folder).append("/").append(reference);
}

inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                           std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace gyre::detail
