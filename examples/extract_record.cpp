// extract_record MODEL
// Reads a sentence into a struct. The schema holds the reply to the right shape, whatever the model; whether
// the values are right is up to the model.
#include <gyre/gyre.hpp>
#include <gyre/text.hpp>
#include <gyre/text/constraint/compiler.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <print>
#include <string>

namespace {

struct Person {
  std::string name;
  int age = 0;
  std::string city;
};

constexpr const char* kSchema = R"({
  "type": "object",
  "properties": {
    "name": {"type": "string", "maxLength": 30},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "city": {"type": "string", "maxLength": 30}
  },
  "required": ["name", "age", "city"],
  "additionalProperties": false
})";

}  // namespace

int main(int argc, char** argv) try {
  gyre::require(argc == 2, "usage: extract_record MODEL");
  gyre::ThreadPool pool;
  gyre::Session session(gyre::load(argv[1]), {.pool = &pool});
  const gyre::ChatFormat format = gyre::load_chat_format(argv[1]);
  const gyre::ConstraintCompiler compiler(format.chat_template.tokenizer());

  gyre::Chat chat(session, format);
  chat.say("Ruth is 34 years old and lives in Lisbon. Give her name, age and city as JSON.");
  auto& reply = chat.reply({.max_tokens = 2000, .constraint = compiler.json_schema(kSchema)});
  const std::string json = reply.finish();
  gyre::require(reply.stop_reason() == gyre::StopReason::complete, "the record was cut short: {}", json);

  const auto record = nlohmann::json::parse(json);
  const Person person{record.at("name"), record.at("age"), record.at("city")};
  std::println("name: {}\nage: {}\ncity: {}", person.name, person.age, person.city);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
