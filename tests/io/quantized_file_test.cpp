#include <set>

#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

const Path kVersion1 = GYRE_FIXTURES "/quantized/version-1";  // never to be written again

TEST_CASE("a quantized model of version 1 opens, whole") {
  const nlohmann::json golden = fixture("quantized/version-1/golden");
  const Checkpoint checkpoint(kVersion1);
  WeightReader<float> weights(checkpoint.source());
  std::set<Format> formats;
  for (const Parameter& parameter : parameters(checkpoint.config())) {
    if (parameter.shape.size() == 1) continue;
    INFO(parameter.name);
    formats.insert(checkpoint.format_of(parameter.name));
    const auto layer = weights.linear(parameter.name.substr(0, parameter.name.rfind('.')), parameter.rows(),
                                      parameter.cols());
    const auto ids =
        std::views::iota(Token{0}, static_cast<Token>(parameter.rows())) | std::ranges::to<std::vector>();
    Matrix<float> rows(parameter.rows(), parameter.cols());
    Workspace workspace;
    embed(ids, layer, rows, workspace);
    Matrix<float> cosines(1, rows.cols());
    for (Index col = 0; col < rows.cols(); ++col) cosines(col) = std::cos(static_cast<float>(col));
    const auto expected =
        matrix_from<float>(nlohmann::json::array({golden["times_cosines"][parameter.name]}));
    CHECK(distance(linear(cosines, rows), expected) < kLogitTolerance);
  }
  CHECK(formats == std::set{Format::q8, Format::q6, Format::q4});

  const TokenMatrix ids = matrix_from<Token>(golden["ids"]);
  const Matrix<float> logits = load(kVersion1).forward(ids).logits;
  CHECK(distance(logits, matrix_from<float>(golden["logits"])) < 0.02);  // gyre rounds inputs to 8 bits
  CHECK(
      same_bits(load_bytes(read_file(kVersion1 / "quantized.safetensors"), {}).forward(ids).logits, logits));
}

TEST_CASE("each family's parameters keep the names that version 1 stores") {
  const nlohmann::json pinned = fixture("quantized/version-1/names");
  for (const auto& [folder, checksum] : pinned.items()) {
    INFO(folder);
    std::set<std::string> names;
    for (const Parameter& parameter : parameters(read_config(Path(GYRE_FIXTURES) / folder)))
      names.insert(parameter.name + ' ');
    CHECK(detail::xxh64_of(names | std::views::join | std::ranges::to<std::string>()) ==
          checksum.get<std::string>());
  }
}

TEST_CASE("a quantized model that is damaged, cut or newer is refused with the cause") {
  const std::string file = read_file(kVersion1 / "quantized.safetensors");
  const std::size_t data = 8 + detail::FieldReader(file).number(8);
  const auto replacing = [&](const std::string& text, const std::string& with) {
    return std::string(file).replace(file.find(text), text.size(), with);
  };
  CHECK_ERROR(load_bytes(replacing(R"("gyre_quantized":"1")", R"("gyre_quantized":"2")"), {}), "version 2");
  CHECK_ERROR(load_bytes(replacing("llama", "gemma"), {}), "its manifest does not match its checksum");
  CHECK_ERROR(load_bytes(replacing(R"(.offsets":)", R"(.offsetz":)"), {}), "offsetz");
  CHECK_ERROR(load_bytes(file.substr(0, file.size() - 1), {}), "cut short");
  CHECK_ERROR(load_bytes(file.substr(0, data / 2), {}), "cut short");
  for (const auto& [name, tensor] :
       detail::read_safetensors(std::make_shared<detail::ByteSource>(bytes_of(file)))) {
    std::string damaged = file;
    damaged[to_size(tensor.offset + detail::QuantizedFile::bytes_of(tensor) - 1)] ^= 0x40;
    CHECK_ERROR(load_bytes(damaged, {}), '"' + name + "\" does not match its checksum");
  }
}

TEST_CASE("a quantized model refuses what needs its exact weights") {
  CHECK(Checkpoint(kVersion1).weights() == Weights::q4);
  CHECK(load(kVersion1, {.weights = Weights::q4}).weight_bytes() == load(kVersion1).weight_bytes());
  CHECK_ERROR(load(kVersion1, {.weights = Weights::q8}), "quantized to q4; for q8");
  CHECK_ERROR(load<double>(kVersion1), "runs in float");
  CHECK_ERROR(load(kVersion1, {.adapter = kVersion1}),
              "quantized to q4, so it cannot be trained, take an adapter");
  CHECK_ERROR(load(kVersion1, {.config_json = R"({"vocab_size": 71})"}), "but the config implies");
}

TEST_CASE("a checksum does not depend on how its bytes are cut") {
  const std::string text = read_file(kVersion1 / "config.json");
  const std::size_t piece = GENERATE(1U, 7U, 32U, 45U);
  detail::Checksum checksum;
  for (std::size_t first = 0; first < text.size(); first += piece)
    checksum.add(bytes_of(std::string_view(text).substr(first, piece)));
  CHECK(checksum.text() == detail::xxh64_of(text));
}

}  // namespace
}  // namespace gyre::test
