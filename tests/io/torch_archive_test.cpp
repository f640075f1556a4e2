#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

std::string pickled_text(const std::string& text) { return 'X' + little_endian(text.size(), 4) + text; }
std::string pickled_number(Index value) {
  return "\x8a\x08" + little_endian(static_cast<std::uint64_t>(value), 8);
}

std::string pickled_tuple(const std::vector<Index>& numbers) {
  std::string items;
  for (const Index number : numbers) items += pickled_number(number);
  return '(' + items + 't';
}

/// A view of storage "0".
std::string pickled_tensor(Index offset, const std::vector<Index>& shape, const std::vector<Index>& strides) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + pickled_text("storage") + "ctorch\nFloatStorage\n" +
         pickled_text("0") + "tQ" + pickled_number(offset) + pickled_tuple(shape) + pickled_tuple(strides) +
         "tR";
}

/// An archive of these opcodes, and of a storage "0" of 16 numbers.
std::string archive_of(const std::string& opcodes) {
  return zip_of({{"a/data.pkl", "\x80\x02" + opcodes + '.'}, {"a/data/0", std::string(64, '\0')}});
}

std::string pickled_dict(const std::string& key, const std::string& value) {
  return '}' + pickled_text(key) + value + 's';
}

}  // namespace

TEST_CASE("torch.save's state dicts load, views and shared storage too") {
  const std::string name =
      GENERATE("state_dict.pt", "parameters.pt", "views.pt", "attributes.pt", "types.pt");
  CAPTURE(name);
  CHECK(is_the_native_model(load(kNative / name)));
}

TEST_CASE("a training checkpoint brings its config, and its other objects stay inert") {
  const std::string name = GENERATE("training.pt", "protocol5.pt");
  CAPTURE(name);
  CHECK(is_the_native_model(load_bytes(read_file(kNative / name), {})));
}

TEST_CASE("config.json adds keys to a checkpoint's own config, and the caller overrides both") {
  const ModelFolder folder(kNative);
  folder.write("config.json", R"({"ffn": "top1", "activation": "relu"})");
  const FfnConfig ffn = read_config(folder.path() / "training.pt").blocks.front().ffn();
  CHECK((ffn.top_k == 2 && ffn.activation == Activation::relu));
  const Checkpoint overridden(folder.path() / "training.pt", {.config_json = R"({"ffn": "top1"})"});
  CHECK(overridden.config().blocks.front().ffn().top_k == 1);
}

TEST_CASE("among several state dicts the caller chooses") {
  CHECK_ERROR(load(kNative / "several.pt"), R"(several state dicts, "student", "teacher")");
  CHECK(is_the_native_model(load(kNative / "several.pt", {.state_dict = "student"})));
  CHECK_ERROR(load(kNative / "several.pt", {.state_dict = "ema"}), R"(no state dict under "ema")");
}

TEST_CASE("an archive without plain weights says what it holds") {
  CHECK_ERROR(load(kNative / "module.pt"), "save model.state_dict()");
  CHECK_ERROR(load(kNative / "float8.pt"), R"(has type "float8_e4m3fn")");
  CHECK_ERROR(load_bytes(archive_of("}")), "it has no state dict");
  CHECK_ERROR(load_bytes(zip_of({{"model.safetensors", ""}})), "not one from torch.save; unpack it");
  CHECK_ERROR(load_bytes(zip_of({{"a/data.pkl", "\x80\x02}."}, {"a/byteorder", "big"}})), "big-endian");
  std::string deflated = archive_of("}");
  deflated[deflated.find("PK\1\2") + 10] = 8;
  CHECK_ERROR(load_bytes(deflated), "is compressed");
}

TEST_CASE("a view must lie inside its storage") {
  const auto open = [](const std::string& tensor) { load_bytes(archive_of(pickled_dict("w", tensor))); };
  CHECK_ERROR(open(pickled_tensor(0, {4, 4}, {4, 1})), "is missing");  // sound, but not a model
  CHECK_ERROR(open(pickled_tensor(1, {4, 4}, {4, 1})),
              R"(tensor "w": it reaches number 16 of a storage of 16)");
  CHECK_ERROR(open(pickled_tensor(-1, {4}, {1})), "out of range");
  CHECK_ERROR(open(pickled_tensor(8, {4}, {-1})), "out of range");
  CHECK_ERROR(open(pickled_tensor(0, {(Index{1} << 32) + 1}, {Index{1} << 32})), "out of range");
  CHECK_ERROR(open(pickled_tensor(0, {4, 4}, {1})), "damaged");
}

TEST_CASE("a tensor's wrapper that wraps itself is refused") {
  const std::string function = "ctorch._tensor\n_rebuild_from_type_v2\nq\x01";
  const std::string arguments = "]q\x02(h\x01Nh\x02\x65";  // [function, None, this list]
  CHECK_ERROR(load_bytes(archive_of(pickled_dict("w", function + arguments + 'R'))),
              R"(tensor "w": its record is damaged)");
}

TEST_CASE("a small file cannot expand into a huge model") {
  const std::string file =
      archive_of(pickled_dict("embedding.weight", pickled_tensor(0, {1000000, 1000}, {0, 0})));
  CHECK_ERROR(load_bytes(file, config_of(kNative, R"({"vocab_size": 1000000, "d_model": 1000})")),
              "repeat their storage");
}

TEST_CASE("a damaged pickle is refused") {
  for (const std::string opcodes :
       {"", "t", "(0t", "h\x05", "Na", "NNa", "}(Nu", "\x86", "X\xff\xff\xff\x7f", "cos"}) {
    CHECK_ERROR(load_bytes(archive_of(opcodes)), "damaged");
  }
  CHECK_ERROR(load_bytes(archive_of("i")), "unknown opcode 105");
  CHECK_ERROR(load_bytes(archive_of("Nr\xff\xff\xff\xff")), "more values than the limit");
  CHECK_ERROR(load_bytes(archive_of(std::string(to_size(kMaxPickleValues) + 1, '('))),
              "more values than the limit");
}

TEST_CASE("a pickled config that contains itself or doubles at each level is refused") {
  const auto config_with = [](const std::string& value) {
    return detail::pickled_config(
        detail::Pickle("\x80\x02" + pickled_dict("config", pickled_dict("d_model", value)) + '.').root());
  };
  CHECK(config_with("J\xfe\xff\xff\xff").at("d_model").get<int>() == -2);
  CHECK_ERROR(config_with("]q\x01h\x01\x61"), "nested deeper");
  std::string doubling = pickled_text(std::string(1000, 'x'));
  for (int level = 0; level < 30; ++level) doubling += "q\x01h\x01\x86";
  CHECK_ERROR(config_with(doubling), "over the limit");
}

}  // namespace gyre::test
