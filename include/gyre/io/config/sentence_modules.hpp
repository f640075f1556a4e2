#pragma once

#include <filesystem>

#include "gyre/io/folder.hpp"
#include "gyre/io/json/parse.hpp"

namespace gyre::detail {

/// Calls `use` with the list of stages that sentence-transformers keeps in modules.json, if the folder has
/// that file. Errors name it.
template <class Use>
void with_sentence_modules(const std::filesystem::path& folder, const Use& use) {
  const std::filesystem::path file = path_in(folder, "modules.json");
  if (!is_listed(file)) return;
  within(path_text(file), [&] {
    const Json list = parse_json(read_whole_file(file, kMaxConfigBytes));
    use(JsonNode(list));
  });
}

}  // namespace gyre::detail
