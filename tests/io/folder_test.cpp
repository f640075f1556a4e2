#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

const Path kShards = GYRE_FIXTURES "/files/shards";
constexpr const char* kShardIndex = "model.safetensors.index.json";

}  // namespace

TEST_CASE("shards load as one file does") {
  const auto whole = load(kFamilyFolders / "llama");
  CHECK(have_same_logits(load(kShards), whole));
  CHECK(have_same_logits(load(kShards / kShardIndex), whole));
}

TEST_CASE("an incomplete set of shards says what is missing") {
  const ModelFolder folder(kShards);
  const std::string second = "model-00002-of-00002.safetensors";
  SECTION("a shard") {
    std::filesystem::remove(folder.path() / second);
    CHECK_ERROR(load(folder.path()), second + "\" is missing; download");
  }
  SECTION("a shard's tensors") {
    folder.write(second, safetensors_of(RawTensors{}));
    CHECK_ERROR(load(folder.path()), second + ": it lacks");
  }
  SECTION("a shard that another was saved over") {
    folder.write(second, read_file(kShards / "model-00001-of-00002.safetensors"));
    CHECK_ERROR(load(folder.path()), second + ": it lacks");
  }
  SECTION("the index") {
    std::filesystem::remove(folder.path() / kShardIndex);
    CHECK_ERROR(load(folder.path()), "its index is missing");
  }
}

TEST_CASE("a shard index names files in its own folder only") {
  const ModelFolder folder;
  for (const std::string shard : {"../x", "/x", "sub/x", "..", "", R"(..\\x)", "C:x", R"(x\u0000)"}) {
    folder.write(kShardIndex, R"({"weight_map": {"a": ")" + shard + "\"}}");
    CHECK_ERROR(load(folder.path()), "own folder");
  }
}

TEST_CASE("a folder's one checkpoint is found under any name") {
  const ModelFolder folder;
  CHECK_ERROR(load(folder.path() / "absent"), "absent: there is no such file");
  CHECK_ERROR(load(folder.path()), "it has no weights");
  folder.write("training_args.bin", "x");
  folder.write(".ckpt/notes", "x");
  folder.write("step_300.pt", read_file(kNative / "training.pt"));
  CHECK(is_the_native_model(load(folder.path())));
  folder.write("step_600.pt", "x");
  CHECK_ERROR(load(folder.path()), R"(several checkpoints, "step_300.pt", "step_600.pt")");
}

TEST_CASE("transformers_weights names the file to load") {
  const ModelFolder folder(kNative);
  const auto name_weights = [&](const nlohmann::json& name) {
    folder.write("config.json",
                 config_of(kNative, nlohmann::json{{"transformers_weights", name}}.dump()).config_json);
  };
  folder.write("model.safetensors", "stale");
  folder.write("final/tuned.safetensors", read_file(kNative / "model.safetensors"));
  CHECK(is_the_native_model(load(folder.path(), {.config_json = R"({"transformers_weights": "views.pt"})"})));
  name_weights("final/tuned.safetensors");
  CHECK(is_the_native_model(load(folder.path())));
  CHECK(is_the_native_model(load(folder.path(), {.config = read_config(kNative)})));
  name_weights("absent.safetensors");
  CHECK_ERROR(load(folder.path()), "absent.safetensors: there is no such file, though transformers_weights");
  CHECK(read_config(folder.path()).d_model == 8);
  for (const char* outside : {"../x.safetensors", "/x.safetensors", "final/../../x.safetensors", ""}) {
    name_weights(outside);
    CHECK_ERROR(load(folder.path()), "transformers_weights must be a file inside the model's folder");
  }
}

TEST_CASE("transformers_weights may name a shard index") {
  const ModelFolder folder(kShards);
  std::filesystem::rename(folder.path() / kShardIndex, folder.path() / "tuned.safetensors.index.json");
  folder.write("config.json",
               config_of(kShards, R"({"transformers_weights": "tuned.safetensors.index.json"})").config_json);
  CHECK(have_same_logits(load(folder.path()), load(kShards)));
}

TEST_CASE("names need not be ASCII") {
  const ModelFolder folder;
  const Path model = u8"mod\u00e8le \u6a21\u578b";
  folder.write(model / u8"\u00e9poque.pt", read_file(kNative / "training.pt"));
  CHECK(is_the_native_model(load(folder.path() / model)));
}

#ifndef _WIN32  // where links need a privilege
TEST_CASE("Hugging Face's cache loads through its links") {
  const ModelFolder cache;
  const Path snapshot = cache.path() / "snapshots/bbb";
  cache.write("snapshots/aaa/config.json", "an older revision");
  cache.write("snapshots/bbb/README.md", "");
  for (const std::string name : {"config.json", "model.safetensors"}) {
    cache.write("blobs/hash of " + name, read_file(kNative / name));
    std::filesystem::create_symlink("../../blobs/hash of " + name, snapshot / name);
  }
  CHECK_ERROR(load(cache.path()), "2 snapshots");
  cache.write("refs/main", "bbb");
  CHECK(model_folder(cache.path()) == snapshot);
  for (const Path& path : {cache.path(), snapshot, snapshot / "model.safetensors"}) {
    CHECK(is_the_native_model(load(path)));
  }
  std::filesystem::remove(cache.path() / "blobs/hash of model.safetensors");
  CHECK_ERROR(load(cache.path()), "model.safetensors: it is a link to no file");
}
#endif

TEST_CASE("a file that is not a checkpoint is named, with the cause and the cure") {
  const ModelFolder folder(kNative);
  const std::string whole = read_file(kNative / "model.safetensors");
  const std::string archive = read_file(kNative / "state_dict.pt");
  for (const auto& refusal : std::vector<std::pair<std::string, std::string>>{
           {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer, not the file itself; run"},
           {"", "empty; download"},
           {whole.substr(0, 100), "cut short"},
           {whole.substr(0, whole.size() - 1), "cut short"},
           {archive.substr(0, archive.size() / 2), "cut short"},
           {"GGUF\3", "a GGUF model, which gyre does not read; get the original"},
           {"<!DOCTYPE html>", "a web page"},
           {read_file(kNative / "legacy.pt"), "in the format of PyTorch before 1.6"},
           {std::string(100, '\0'), "neither"},
           {"Entry not found", "neither"}}) {
    folder.write("model.safetensors", refusal.first);
    CHECK_ERROR(load(folder.path()), "model.safetensors: it is " + refusal.second);
  }
}

TEST_CASE("tensors may lie beyond 4 GiB") {
  constexpr std::uint64_t kGap = (std::uint64_t{1} << 32U) + 1;  // a hole, which takes no room on disk
  const ModelFolder folder(kNative);
  const auto write_around_gap = [&](const std::string& before, const std::string& after) {
    folder.write("large", before);
    std::filesystem::resize_file(folder.path() / "large", before.size() + kGap);
    std::ofstream(folder.path() / "large", std::ios::binary | std::ios::app) << after;
  };
  SECTION("in safetensors") {
    const std::string file = safetensors_of(tensors_in(kNative), kGap);
    const std::size_t data = 8 + detail::FieldReader(file).number(8);
    write_around_gap(file.substr(0, data), file.substr(data));
  }
  SECTION("in a zip64 archive") {
    detail::ByteSource original(kNative / "state_dict.pt");
    const detail::ZipArchive zip(original);
    std::map<std::string, std::string> members{{"a/data.pkl", zip.read("state_dict/data.pkl")}};
    for (int key = 0; zip.contains("state_dict/data/" + std::to_string(key)); ++key) {
      members["a/data/" + std::to_string(key)] = zip.read("state_dict/data/" + std::to_string(key));
    }
    write_around_gap("PK\3\4", zip_of(members, 4 + kGap));
  }
  CHECK(is_the_native_model(
      load(folder.path() / "large", {.config_json = R"({"tensor_names": {"gap": null}})"})));
}

}  // namespace gyre::test
