#include <format>
#include <string>

#include "constraint/constrained.hpp"

namespace gyre::test {

TEST_CASE("a keyword that is not enforced is refused by name, wherever it stands") {
  for (const char* keyword : {"uniqueItems", "contains", "not", "if", "patternProperties",
                              "dependentRequired", "dependencies", "unevaluatedProperties", "$dynamicRef"}) {
    for (const char* beside :
         {R"("title": "t")", R"("enum": [1])", R"("anyOf": [true])", R"("$ref": "#/$defs/a")"}) {
      const std::string text = std::format(
          R"({{"$defs": {{"a": true}}, "properties": {{"age": {{{}, "{}": 2}}}}}})", beside, keyword);
      CHECK_ERROR(schema(text),
                  std::format(R"(#/properties/age: the keyword "{}" is not supported)", keyword));
    }
  }
  CHECK_ERROR(schema(R"({"type": "string", "format": "hostname"})"), R"("format" is "hostname")");
  CHECK_ERROR(schema(R"({"format": "date"})"), R"(only beside "type")");
  CHECK_ERROR(schema(R"({"multipleOf": 0.5})"), "multipleOf");
  CHECK_ERROR(schema(R"({"minProperties": 2})"), "minProperties");
  CHECK_ERROR(schema(R"({"items": {"pattern": "\\b"}})"), "#/items: the pattern");
  CHECK_ERROR(schema(R"({"oneOf": [{"type": "integer"}, {"minimum": 2}]})"), R"("oneOf")");
  CHECK_ERROR(schema(R"({"$schema": "urn:example:own"})"), R"("$schema")");
  CHECK_ERROR(
      schema(
          R"({"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#", "maxItems": 1}})"),
      R"(beside "$ref")");
}

TEST_CASE("annotations, and keywords that are only names or data, are ignored") {
  check_texts(
      schema(
          R"({"x-order": 3, "examples": [{"not": 1}], "uniqueItems": false, "$defs": {"unused": {"if": {}}},
                         "properties": {"multipleOf": {"const": {"contains": 1}}}})"),
      {R"({"multipleOf":{"contains":1}})"}, {R"({"multipleOf":2})"});
}

TEST_CASE("a schema that no value fits is refused") {
  for (const char* text : {"false", R"({"enum": []})", R"({"type": "string", "const": 1})",
                           R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})",
                           R"({"type": "string", "minLength": 3, "maxLength": 2})",
                           R"({"type": "string", "pattern": "^(aa)+$", "minLength": 3, "maxLength": 3})",
                           R"({"type": "array", "items": false, "minItems": 1})",
                           R"({"type": "object", "required": ["a"], "additionalProperties": false})",
                           R"({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}})"}) {
    CAPTURE(text);
    CHECK_ERROR(schema(text), "the schema allows no text");
  }
}

TEST_CASE("a branch that no value fits is never entered") {
  const Constraint record = schema(R"({"type": "object", "additionalProperties": false, "properties": {
      "a": {}, "endless": {"type": "array", "minItems": 1, "items": {"$ref": "#/properties/endless"}}}})");
  CHECK(fits(record, R"({"a":1})"));
  CHECK_FALSE(after(record, R"({"e)"));
  CHECK_FALSE(after(record, R"({"a":1,)"));
}

TEST_CASE("a malformed schema is refused") {
  CHECK_ERROR(schema("{"), "not valid");
  CHECK_ERROR(schema("\xFF\xFE{"), "UTF-16");
  CHECK_ERROR(schema(R"({"items": 3})"), "#/items: a schema must be an object");
  CHECK_ERROR(schema(R"({"type": "text"})"), R"("text")");
  CHECK_ERROR(schema(R"({"maxLength": -1})"), R"("maxLength" must be)");
  CHECK_ERROR(schema(R"({"minimum": "1"})"), R"("minimum" must be a number)");
  CHECK_ERROR(schema(R"({"required": true})"), R"("required" must be a list)");
  CHECK_ERROR(schema(R"({"anyOf": {}})"), R"("anyOf" must be a list)");
  CHECK_ERROR(schema(R"({"$ref": "#/$defs/a"})"), "leads nowhere");
  CHECK_ERROR(schema(R"({"$ref": "other.json"})"), "not within the schema");
  CHECK_ERROR(schema(R"({"anyOf": [{"$ref": "#"}]})"), "leads back here");
}

TEST_CASE("a schema past a limit is refused") {
  const auto chain = [](int count, std::string_view link) {
    std::string text = R"({"$ref": "#/$defs/0", "$defs": [)";
    for (int i = 1; i <= count; ++i) text += std::vformat(link, std::make_format_args(i)) + ',';
    return text + "true]}";
  };
  CHECK_ERROR(schema(std::string(100'000, '[')), "deeper than the limit");
  CHECK_ERROR(schema(chain(100, R"({{"$ref": "#/$defs/{0}"}})")), "deeper than the limit, 64");
  CHECK_ERROR(schema(chain(20, R"({{"anyOf": [{{"$ref": "#/$defs/{0}"}}, {{"$ref": "#/$defs/{0}"}}]}})")),
              "more alternatives than the limit");
  CHECK_ERROR(schema(R"({"minLength": 1e9})"), "too complex");
  std::string branches = "false";
  for (int i = 0; i < 10'000; ++i) branches += ",false";
  CHECK_ERROR(schema(std::format(R"({{"oneOf": [{}]}})", branches)), "too complex");
  CHECK(fits(schema(R"({"maxLength": 1e30, "maxItems": 1000000})"), R"("a")"));
  CHECK(fits(schema(chain(2000, R"({{"type": "array", "items": {{"$ref": "#/$defs/{0}"}}}})")), "[[[]]]"));
}

}  // namespace gyre::test
