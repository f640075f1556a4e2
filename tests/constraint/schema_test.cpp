#include <format>
#include <random>
#include <string>

#include "constraint/constrained.hpp"

namespace gyre::test {

TEST_CASE("an empty schema allows JSON and nothing else") {
  check_texts(schema("{}"),
              {"null", "true", "-0.5", "1.5E+10", "1e-07", "[]", R"([1, "a",{"b": {}}])",
               R"("\/\u00E9\ud83d\uDE00")"},
              {"", "nul", "01", "1.", "+1", "1e999", "[1,]", "[1", R"({"a"})", "{1:2}", "\"\n\"", R"("\x")",
               R"("\ud83d")", R"("\ude00")", R"("\ud83d\u0041")"});
}

TEST_CASE("whitespace is one optional space after a comma or a colon") {
  check_texts(schema("true"), {R"({"a":1,"b":2})", R"({"a": 1, "b": 2})"},
              {" 1", "1 ", "[ 1]", "[1,  2]", "[1,\n2]"});
}

TEST_CASE("types") {
  check_texts(schema(R"({"type": ["integer", "null"]})"), {"0", "-12", "null"},
              {"1.5", "1e3", "true", R"("1")"});
  check_texts(schema(R"({"type": ["integer", "number", "boolean"]})"), {"1.5", "false"}, {"[]"});
}

TEST_CASE("properties come in written order, and others after them") {
  const Constraint record = schema(R"({"type": "object", "required": ["z", "a"],
      "properties": {"b": {"type": "null"}, "a": {"type": "integer"}, "c": {}, "never": false},
      "additionalProperties": {"type": "boolean"}})");
  check_texts(record, {R"({"a":1,"z":true})", R"({"b":null,"a":1,"c":[],"z":true,"ab":false,"":true})"},
              {"{}", R"({"a":1})", R"({"z":true,"a":1})", R"({"a":1,"b":null,"z":true})", R"({"a":1,"z":1})",
               R"({"a":1,"z":true,"x":1})", R"({"a":1,"z":true,"never":true})"});
  SECTION("no spelling of a declared key comes back as another") {
    check_texts(record, {}, {R"({"a":1,"z":true,"a":true})", R"({"a":1,"z":true,"\u0061":true})"});
  }
  check_texts(schema(R"({"properties": {"a\"\n\u0001é": {}}, "additionalProperties": false})"),
              {"{}", R"({"a\"\n\u0001é":1})", "7"}, {R"({"b":1})"});
}

TEST_CASE("names and numbers of properties") {
  check_texts(schema(R"({"properties": {"long": {}}, "propertyNames": {"maxLength": 2}, "minProperties": 1,
                         "maxProperties": 2})"),
              {R"({"a":1})", R"({"a":1,"bc":2})"},
              {"{}", R"({"long":1})", R"({"abc":1})", R"({"a":1,"b":2,"c":3})"});
}

TEST_CASE("arrays") {
  const Constraint pair = schema(R"({"items": {"type": "integer"}, "minItems": 2, "maxItems": 3})");
  check_texts(pair, {"[1,2]", "[1, 2, 3]"}, {"[]", "[1]", "[1,null]"});
  CHECK_FALSE(after(pair, "[1,2,3,"));
  for (const char* tuple : {R"({"prefixItems": [{"type": "null"}, {"const": 1}], "items": false})",
                            R"({"items": [{"type": "null"}, {"const": 1}], "additionalItems": false})"}) {
    check_texts(schema(tuple), {"[]", "[null]", "[null,1]"}, {"[1]", "[null,1,1]"});
  }
}

TEST_CASE("enum and const") {
  check_texts(
      schema(
          R"({"enum": [1, 12, 2.0, 1e-3, "a", "ab", null, false, [1, {"k": "v"}], 18446744073709551615]})"),
      {"1", "12", "2", "2.0", "0.001", R"("a")", R"("ab")", "null", "false", R"([1, {"k":"v"}])",
       "18446744073709551615"},
      {"true", "123", R"("b")", "[1]", "[1,{}]", R"([1,{"k":"v","l":1}])", "18446744073709551614"});
  check_texts(schema(R"({"const": {"type": "null"}})"), {R"({"type":"null"})"}, {"null"});
}

TEST_CASE("keywords beside enum, anyOf and $ref hold too") {
  check_texts(
      schema(
          R"({"enum": ["a", "abc", 1, 5, null], "type": ["string", "integer"], "minLength": 2, "maximum": 3})"),
      {R"("abc")", "1"}, {R"("a")", "5", "null"});
  check_texts(
      schema(R"({"properties": {"a": {}, "b": {}}, "anyOf": [{"required": ["b"]}, {"required": ["a"]}]})"),
      {R"({"a":1})", R"({"b":1})", R"({"a":1,"b":1})"}, {"{}"});
  check_texts(
      schema(R"({"$defs": {"n": {"type": "integer", "minimum": 3}}, "$ref": "#/$defs/n", "maximum": 4})"),
      {"3", "4"}, {"2", "5"});
  check_texts(
      schema(
          R"({"allOf": [{"properties": {"a": {}}, "additionalProperties": false}, {"properties": {"b": {}}}]})"),
      {R"({"a":1})"}, {R"({"b":1})"});
}

TEST_CASE("alternatives are told apart however late they differ") {
  check_texts(schema(R"({"anyOf": [{"prefixItems": [{"items": {"type": "integer"}}, {"const": "int"}]},
                                   {"prefixItems": [{"items": {"maximum": 5}}, {"const": "small"}]}]})"),
              {R"([[1,2],"int"])", R"([[1,2],"small"])", R"([[1,2.5],"small"])"},
              {R"([[1,2.5],"int"])", R"([[1,7],"small"])"});
  const Constraint ambiguous = schema(R"({"type": "array", "anyOf": [{"items": {"$ref": "#"}, "maxItems": 1},
                                                                     {"items": {"$ref": "#"}, "maxItems": 2}]})");
  CHECK(fits(ambiguous, std::string(300, '[') + std::string(300, ']')));
}

TEST_CASE("references") {
  const Constraint list = schema(R"({"type": "object", "required": ["next"], "additionalProperties": false,
                                     "properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}})");
  check_texts(list, {R"({"next":{"next":{"next":null}}})"}, {R"({"next":{}})", R"({"next":{"next":null})"});
  for (const char* reference : {"#/$defs/a~1b%25", "#one", "parts/one.json", "/root/parts/one.json#",
                                "../root/parts/one.json", "urn:example:two#/items"}) {
    CAPTURE(reference);
    check_texts(schema(std::format(R"({{"$id": "https://example.org/root/main.json", "$ref": "{}", "$defs": {{
        "a/b%": {{"$anchor": "one", "const": 1}}, "c": {{"$id": "parts/one.json", "const": 1}},
        "d": {{"$id": "urn:example:two", "items": {{"$ref": "#/$defs/e"}}, "$defs": {{"e": {{"const": 1}}}}}}}}}})",
                                   reference)),
                {"1"}, {"2"});
  }
}

TEST_CASE("lengths count characters, however they are spelled") {
  check_texts(schema(R"({"minLength": 2, "maxLength": 3})"), {R"("é😀")", R"("\n\ud83d\ude00a")"},
              {R"("😀")", R"("\ud83d\ude00")", R"("abcd")"});
}

TEST_CASE("a pattern may match anywhere, and holds together with lengths") {
  check_texts(schema(R"({"pattern": "b+\"c"})"), {R"("ab\"cd")", R"("b\"c")"}, {R"("bc")"});
  check_texts(schema(R"({"pattern": "^a|z$"})"), {R"("ab")", R"("yz")"}, {R"("za")"});
  const Constraint gaps =
      schema(R"({"type": "string", "pattern": "^(a(xx)*|b(xx)*x)$", "minLength": 4, "maxLength": 4})");
  CHECK(fits(gaps, R"("bxxx")"));
  CHECK_FALSE(after(gaps, "\"a"));  // only odd lengths could follow
  CHECK_FALSE(after(schema(R"({"pattern": "end", "maxLength": 4})"), "\"xx"));
}

TEST_CASE("a range of integers holds just those within it") {
  std::mt19937 random(2);
  for (int round = 0; round < 20; ++round) {
    const int low = static_cast<int>(random() % 240) - 130;
    const int high = low + static_cast<int>(random() % 120);
    const Constraint range =
        schema(std::format(R"({{"type": "integer", "minimum": {}, "exclusiveMaximum": {}}})", low, high + 1));
    for (const int value : {low - 100, low - 1, low, 0, (low + high) / 2, high, high + 1, high * 10, -high}) {
      CAPTURE(low, high, value);
      CHECK(fits(range, std::to_string(value)) == (value >= low && value <= high));
    }
  }
  check_texts(
      schema(R"({"type": "integer", "exclusiveMinimum": 9007199254740992, "maximum": 9223372036854775807})"),
      {"9007199254740993", "9223372036854775807"}, {"9007199254740992", "9223372036854775808"});
}

TEST_CASE("a number is within its bounds also once it is read as a double") {
  check_texts(schema(R"({"minimum": -1.25, "exclusiveMaximum": 1})"),
              {"-1.25", "-1.2500", "-1", "0", "0.9999"},
              {"-1.2501", "-1.3", "-2", "1", "1.0", "0.99999999999999999", "10", "1e5"});
  check_texts(schema(R"({"minimum": 0, "exclusiveMinimum": true})"), {"0.0001", "7"}, {"0", "0.0", "-0.1"});
}

TEST_CASE("multiples") {
  check_texts(schema(R"({"multipleOf": 15, "maximum": 100})"), {"0", "45", "-1500"},
              {"5", "45.5", "105", "-10"});
}

TEST_CASE("formats") {
  const auto format = [](std::string_view name) {
    return schema(std::format(R"({{"type": "string", "format": "{}"}})", name));
  };
  check_texts(format("date"), {R"("2024-02-29")", R"("2000-02-29")"},
              {R"("2023-02-29")", R"("1900-02-29")", R"("2024-04-31")", R"("0000-01-01")"});
  check_texts(format("date-time"), {R"("2024-12-31T23:59:59.5+01:00")"}, {R"("2024-12-31T24:00:00Z")"});
  check_texts(format("email"), {R"("a.b+c@mail.example.org")"}, {R"("a..b@example.org")", R"("a@b")"});
  check_texts(format("uri"), {R"("https://example.org:80/a%20b?q=1#top")", R"("urn:a:b")"},
              {R"("/a")", R"("a:b c")"});
  check_texts(format("ipv6"), {R"("::")", R"("1::2:ab")", R"("1:2:3:4:5:6:7:8")"},
              {R"("1::2::3")", R"("1:2")"});
}

TEST_CASE("a schema as pydantic writes it") {
  check_texts(schema("\xEF\xBB\xBF"
                     R"({"$defs": {
      "Cat": {"properties": {"kind": {"const": "cat", "title": "Kind", "type": "string"},
                             "friend": {"oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}],
                                        "discriminator": {"propertyName": "kind"}}},
              "required": ["kind", "friend"], "title": "Cat", "type": "object"},
      "Dog": {"properties": {"kind": {"const": "dog", "type": "string"},
                             "price": {"default": null, "description": "In euros", "anyOf": [
                                 {"type": "string", "pattern": "^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$"}, {"type": "null"}]}},
              "required": ["kind"], "type": "object"}}, "$ref": "#/$defs/Cat"})"),
              {R"({"kind": "cat", "friend": {"kind": "dog", "price": "1.50"}})"},
              {R"({"kind": "cat", "friend": {"kind": "dog", "price": "."}})", R"({"kind": "dog"})"});
}

TEST_CASE("a schema as zod writes it") {
  check_texts(
      schema(R"({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {
      "n": {"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991},
      "id": {"type": "string", "format": "starts_with", "pattern": "^id_.*"}, "gone": {"not": {}},
      "map": {"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": {"type": "number"}}},
      "required": ["n"], "additionalProperties": false})"),
      {R"({"n":-5,"id":"id_7","map":{"a":1}})"}, {R"({"n":1,"id":"7"})", R"({"n":1,"gone":1})"});
}

}  // namespace gyre::test
