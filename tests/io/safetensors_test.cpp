#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

std::string entry_of(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(": {"dtype": "F32", "shape": [)" + shape + R"(], "data_offsets": [)" + offsets +
         "]}";
}

std::string refusal_of(const std::string& entries, std::size_t data_bytes) {
  return error_of([&] { load_bytes(safetensors_of('{' + entries + '}', std::string(data_bytes, '\0'))); });
}

}  // namespace

TEST_CASE("safetensors need not be aligned") {
  const std::string file = safetensors_of(tensors_in(kNative));
  REQUIRE(detail::FieldReader(file).number(8) % 2 == 1);
  CHECK(have_same_logits(load_bytes(file), load(kNative)));
}

TEST_CASE("a safetensors header must account for every byte") {
  struct Case {
    std::string entries;
    std::size_t data_bytes;
    std::string message;
  };
  const std::string first = entry_of("a", "2", "0, 8") + ", ";
  for (const auto& [entries, data_bytes, message] : std::vector<Case>{
           {first + entry_of("b", "2", "4, 12"), 12, "overlap or leave a gap"},
           {first + entry_of("b", "1", "12, 16"), 16, "overlap or leave a gap"},
           {first + entry_of("a", "1", "8, 12"), 12, "overlap or leave a gap"},
           {first + entry_of("b", "0", "4, 4"), 8, "overlap or leave a gap"},
           {entry_of("a", "2", "0, 8"), 9, "1 bytes follow"},
           {entry_of("a", "3", "0, 8"), 8, R"(tensor "a": [3] numbers of F32 do not take 8 bytes)"},
           {entry_of("a", "2", "8, 0"), 8, "-8 is out of range"},
           {entry_of("a", "-2, -1", "0, 8"), 8, "-1 is out of range"},
           {entry_of("a", "4294967296, 4294967296", "0, 0"), 0, "out of range"},
           {entry_of("a", "2", "0, 18446744073709551615"), 8, "within range"},
           {entry_of("a", "1000000000000", "0, 4000000000000"), 8, "cut short"},
           {entry_of("a", "2", "8"), 8, "two numbers"},
           {entry_of("a", "1, 1, 1, 1, 1, 1, 1, 1, 1", "0, 4"), 4, "9 dimensions"},
           {entry_of(std::string(300, 'a'), "1", "0, 4"), 4, "over the limit of 256 bytes"},
           {R"("a": {})", 0, R"(tensor "a": dtype is missing)"},
           {R"("a": 5)", 0, "must be an object"}}) {
    check_message(refusal_of(entries, data_bytes), message, __FILE__, __LINE__);
  }
  CHECK_ERROR(load_bytes(little_endian(kMaxHeaderBytes + 1, 8)), "its header has 16777217 bytes; the limit");
}

TEST_CASE("the number of tensors is limited") {
  detail::TensorTable table;
  for (Index count = 0; count < kMaxTensors; ++count) add_tensor(table, std::to_string(count), {});
  CHECK_ERROR(add_tensor(table, "more", {}), "more tensors than the limit");
}

}  // namespace gyre::test
