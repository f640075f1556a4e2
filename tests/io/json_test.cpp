#include <format>
#include <string>
#include <vector>

#include "gyre/io/json/parse.hpp"
#include "support/catch.hpp"

namespace gyre::test {

TEST_CASE("JSON keeps its keys in written order, and of two equal ones the later value") {
  // Python: json.dumps(json.loads(text), separators=(",", ":"))
  const std::string text = R"({"z": 1, "a": {"k": [], "k": {"y": 2.5, "x": null}}, "z": [true, "s", -3]})";
  CHECK(detail::parse_json(text).dump() == R"({"z":[true,"s",-3],"a":{"k":{"y":2.5,"x":null}}})");
}

TEST_CASE("an error names the path of its key") {
  const detail::Json json = detail::parse_json(R"({"a": {"b": [1, {"c": "x", "n": null}]}})");
  const detail::JsonNode root(json);
  const detail::JsonNode inner = root["a"]["b"].items()[1];
  CHECK_ERROR(inner["c"].integer(), R"(a.b[1].c must be a whole number, not "x")");
  CHECK_ERROR(inner["d"]["e"].flag(), "a.b[1].d.e is missing");
  CHECK_ERROR(root["a"]["b"]["c"], "a.b must be an object, not a list");
  CHECK_ERROR(root["a"]["b"].items()[0].integer(2, 3), "a.b[0] is 1; it must be from 2 to 3");
  CHECK(inner["n"].integer_or(7) == 7);
  CHECK((inner["d"].is_absent() && !inner["n"].is_absent()));
}

TEST_CASE("an object too large for look-ups can still be gone through") {
  std::string text = "{";
  for (Index key = 0; key < detail::JsonNode::kMaxKeys; ++key) text += std::format(R"("{}": 0,)", key);
  const detail::Json json = detail::parse_json(text + R"("last": 5})");
  CHECK(detail::JsonNode(json).members().back().second.integer() == 5);
  CHECK_ERROR(detail::JsonNode(json)["last"], "more than 100000 keys");
}

}  // namespace gyre::test
