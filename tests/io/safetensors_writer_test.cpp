#include <array>
#include <cstdint>
#include <sstream>
#include <string>

#include "gyre/io/safetensors/writer.hpp"
#include "support/catch.hpp"

namespace gyre::test {
namespace {

TEST_CASE("A written safetensors file has the header's length, the padded header, and the arrays in turn") {
  using namespace std::string_literals;
  const std::array reals{1.0F, -2.0F};
  const std::array<std::int32_t, 1> whole{-1};
  SafetensorsWriter writer;
  writer.add("a\"", {1, 2}, reals);
  writer.add("b", {}, whole);
  CHECK_ERROR(writer.add("b", {1}, whole), "b is taken");
  CHECK_ERROR(writer.add("c", {3}, reals), "2 numbers");
  CHECK_ERROR(writer.add("c", {-1, -2}, reals), "[-1, -2]");

  std::ostringstream file;
  writer.write(file);
  std::string header = R"({"a\"":{"data_offsets":[0,8],"dtype":"F32","shape":[1,2]},)"
                       R"("b":{"data_offsets":[8,12],"dtype":"I32","shape":[]}})";
  header.resize(112, ' ');
  CHECK(file.str() == "\x70\0\0\0\0\0\0\0"s + header + "\0\0\x80\x3F\0\0\0\xC0\xFF\xFF\xFF\xFF"s);
}

}  // namespace
}  // namespace gyre::test
