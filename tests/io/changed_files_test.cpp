#include <chrono>
#include <string>
#include <utility>

#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

/// A copy of a model whose files are an hour old, so that any clock tells a later write from them.
struct OldModel : ModelFolder {
  explicit OldModel(const Path& original) : ModelFolder(original) {
    for (const auto& file : std::filesystem::directory_iterator(path())) {
      std::filesystem::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
    }
  }

  void change(const std::string& name, const std::string& how) const {
    std::string bytes = read_file(path() / name);
    bytes[bytes.size() - 2] ^= 1;
    if (how == "replaced") {
      write("new", bytes);
      std::filesystem::rename(path() / "new", path() / name);
    } else {
      write(name, how == "cut short" ? bytes.substr(0, 16) : bytes);
    }
  }
};

}  // namespace

TEST_CASE("a checkpoint that changes once it is open is an error that names the file") {
  using Place = std::pair<std::string, std::string>;
  const auto [fixture_folder, file] = GENERATE(
      Place("native", "model.safetensors"), Place("native", "views.pt"), Place("shards", "config.json"),
      Place("shards", "model.safetensors.index.json"), Place("shards", "model-00001-of-00002.safetensors"),
      Place("shards", "model-00002-of-00002.safetensors"));
#ifdef _WIN32  // where an open file cannot be replaced
  const std::string how = GENERATE("rewritten", "cut short");
#else
  const std::string how = GENERATE("rewritten", "cut short", "replaced");
#endif
  CAPTURE(file, how);
  const OldModel model(GYRE_FIXTURES "/files/" + fixture_folder);
  const Checkpoint checkpoint(file.ends_with(".pt") ? model.path() / file : model.path());
  const std::string message = file + ": it was changed";
  SECTION("before the load") {
    model.change(file, how);
    CHECK_ERROR(load(checkpoint), message);
  }
  SECTION("during the load") {
    const Index share = GENERATE(0, 2, 3);  // quarters read
    bool changed = false;
    const auto change_once = [&](Index done, Index total) {
      if (4 * done >= share * total && !std::exchange(changed, true)) model.change(file, how);
    };
    CHECK_ERROR(load(checkpoint, {.progress = change_once}), message);
  }
}

}  // namespace gyre::test
