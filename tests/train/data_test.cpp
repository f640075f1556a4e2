#include <numeric>

#include "train/training.hpp"

#ifdef GYRE_HAS_TEXT
#include "gyre/train/text.hpp"
#endif

namespace gyre::test {
namespace {

std::vector<Example> all_of(const Dataset& data) {
  return {std::from_range, std::views::iota(Index{0}, data.size) | std::views::transform(data.at)};
}

std::string npy_file(const std::string& type, const std::string& shape, const std::string& numbers,
                     const char* fortran = "False") {
  const std::string header =
      std::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", type, fortran, shape);
  return std::string("\x93NUMPY\x01", 7) + '\0' + little_endian(header.size(), 2) + header + numbers;
}

TEST_CASE("Every token but the first is a target once") {
  const Dataset data = dataset_of({1, 2, 3, 4, 5, 6}, 2);
  CHECK(all_of(data) == std::vector<Example>{{{1, 2}, {2, 3}}, {{3, 4}, {4, 5}}, {{5}, {6}}});
  CHECK(data.targets == 5);
  CHECK_ERROR(dataset_of({1}, 2), "no token to predict");
}

TEST_CASE("An epoch has each example once, and none that is held out") {
  const Index count = GENERATE(2, 5, 64, 301);
  std::vector<Token> tokens(to_size(count + 1));
  std::ranges::iota(tokens, 0);
  const auto batches_of = [&](std::uint64_t seed) { return Batches(dataset_of(tokens, 1), 1, seed); };
  const Batches batches = batches_of(1);
  const Index epoch = count - batches.held_out();
  std::array<std::vector<Example>, 2> epochs;
  for (Index step = 0; step < 2 * epoch; ++step)
    epochs.at(to_size(step / epoch)).append_range(batches.batch(step + 1));
  CHECK((count < 64 || epochs[0] != epochs[1]));
  CHECK(batches_of(2).validation() == batches.validation());
  for (std::vector<Example>& examples : epochs) {
    examples.append_range(batches.validation());
    std::ranges::sort(examples, {}, &Example::tokens);
    CHECK(examples == all_of(dataset_of(tokens, 1)));
  }
}

TEST_CASE("Token ids are the same in any width and container") {
  const ModelFolder folder;
  const std::vector<Token> ids{5, 0, 299, 7, 0, 1, 2, 3};
  const auto read = [&](const char* name, const std::string& bytes, Index vocab_size = 300) {
    folder.write(name, bytes);
    return read_token_ids(folder.path() / name, vocab_size, 3);
  };
  const std::string shorts = raw_numbers(std::vector<std::uint16_t>(ids.begin(), ids.end()));
  const std::string longs = raw_numbers(std::vector<std::int64_t>(ids.begin(), ids.end()));
  const auto check = [&](const Dataset& data) {
    CHECK(all_of(data) == all_of(dataset_of(ids, 3)));
    CHECK(data.checksum == dataset_of(ids, 3).checksum);
  };
  for (const std::string& bytes :
       {shorts, raw_numbers(ids), longs, little_endian(20240520, 4) + std::string(1020, '\0') + shorts})
    check(read("ids.bin", bytes));
  check(read("ids.npy", npy_file("<u2", "8,", shorts)));
  check(read("ids.npy", npy_file("<i8", "1, 8", longs)));
  CHECK(all_of(read("ids.npy", npy_file("<u2", "2, 4", shorts))) ==
        std::vector<Example>{{{5, 0, 299}, {0, 299, 7}}, {{0, 1, 2}, {1, 2, 3}}});

  CHECK_ERROR(read("ids.bin", shorts, 299), "its id at 2 is 299");
  CHECK_ERROR(read("ids.bin", shorts, 256), "its id at 2 is 299");
  CHECK_ERROR(read("ids.bin", raw_numbers(ids) + little_endian(200'000, 4), 100'000),
              "its id at 8 is 200000");
  CHECK_ERROR(read("ids.bin", longs.substr(0, 60), 100'000), "cut short");
  CHECK_ERROR(read("ids.bin", std::string(100, 'a'), 100'000), "it holds text");
  CHECK_ERROR(read("ids.bin", std::string(100, '\xF0')), "most of its ids are outside");
  CHECK_ERROR(read("ids.bin", ""), "no token to predict");
  CHECK_ERROR(read("ids.npy", shorts), "not in NumPy's format");
  CHECK_ERROR(read("ids.npy", npy_file("<u2", "8,", shorts), 299), "its id at 2 is 299");
  CHECK_ERROR(read("ids.npy", npy_file("<i2", "2,", "\x01\x01\x9C\xFF"), 70'000), "its id at 1 is -100");
  CHECK_ERROR(read("ids.npy", npy_file("<f4", "4,", shorts)), "of type \"<f4\"");
  CHECK_ERROR(read("ids.npy", npy_file("<u2", "9,", shorts)), "cut short");
  CHECK_ERROR(read("ids.npy", npy_file("<u2", "2, 2, 2", shorts)), "its shape is [2, 2, 2]");
  CHECK_ERROR(read("ids.npy", npy_file("<u2", "2, 4", shorts, "True")), "Fortran order");
}

TEST_CASE("Text as editors save it gives the same bytes, across the pieces that it is read in") {
  const ModelFolder folder;
  const auto read = [&](const std::string& text) {
    folder.write("text.txt", text);
    return read_bytes(folder.path() / "text.txt", 50);
  };
  std::string clean;
  std::string windows = "\xEF\xBB\xBF";
  while (windows.size() < 1'100'000) {
    clean += "\xC3\xA9t\xC3\xA9\n\n";
    windows += "\xC3\xA9t\xC3\xA9\r\n\r\n";
  }
  const Dataset data = read(windows);
  CHECK(data.targets == std::ssize(clean) - 1);
  CHECK(data.checksum ==
        dataset_of({std::from_range, clean | std::views::transform(detail::byte_of)}, 50).checksum);
  CHECK(data.at(0).tokens[0] == 0xC3);
  CHECK_ERROR(read("caf\xE9 noir"), "not valid UTF-8 at byte 3");
  CHECK_ERROR(read(std::string("a\0b\0c\0", 6)), "UTF-16");
  CHECK_ERROR(read("a"), "text.txt: it has no token to predict");
  CHECK_ERROR(read_bytes(folder.path() / "absent", 5), "cannot be opened");
}

#ifdef GYRE_HAS_TEXT
/// Bytes, and the markers <s> and <e>.
Tokenizer marked_bytes() {
  auto json = nlohmann::json::parse(detail::byte_tokenizer_json());
  json["added_tokens"] = {{{"id", 256}, {"content", "<s>"}, {"special", true}},
                          {{"id", 257}, {"content", "<e>"}, {"special", true}}};
  return Tokenizer::from_json(json.dump());
}

/// The examples' text, with each run of targets in brackets.
std::string shown(const ChatExamples& chat) {
  const Tokenizer tokenizer = marked_bytes();
  std::string text;
  for (const Example& example : chat.examples) {
    text += tokenizer.decode({example.tokens[0]});
    for (std::size_t i = 0; i < example.tokens.size(); ++i) {
      const bool is_target = example.targets[i] != kNoTarget;
      if (is_target != (i > 0 && example.targets[i - 1] != kNoTarget)) text += is_target ? '[' : ']';
      text += tokenizer.decode({is_target ? example.targets[i] : example.tokens.at(i + 1)});
    }
    text += "]|";
  }
  return text;
}

ChatTemplate template_of(const std::string& content, const std::string& closing = "<e>;") {
  return {"{% for m in messages %}<s>{{ m.role[0] }}:" + content + closing +
              "{% endfor %}{% if add_generation_prompt %}<s>a:{% endif %}",
          marked_bytes()};
}

TEST_CASE("In a chat just the replies and their end markers are targets") {
  const auto messages = nlohmann::ordered_json::parse(R"([
    {"role": "user", "content": "A<e>"}, {"role": "assistant", "content": "hm/B"},
    {"role": "user", "content": "C"}, {"role": "assistant", "content": "so/D"}, {"role": "user", "content": "E"}])");
  const auto text_of = [&](const ChatTemplate& chat_template, Index context = 99) {
    return shown(chat_examples(chat_template, messages, context));
  };
  const ChatTemplate plain = template_of("{{ m.content }}");
  CHECK(text_of(plain) == "<s>u:A<e><e>;<s>a:[hm/B<e>];<s>u:C<e>;<s>a:[so/D<e>]|");
  CHECK(std::ranges::count(chat_examples(plain, messages, 99).examples[0].tokens, 257) ==
        3);  // the user's is text
  CHECK(text_of(template_of("{{ m.content }}", "")) == "<s>u:A<e><s>a:[hm/B<s>]u:C<s>a:[so/D<s>]|");
  // One that drops earlier reasoning, and one that moves words to whichever message is last.
  CHECK(text_of(template_of("{{ m.content if loop.last else m.content.split('/')[-1] }}")) ==
        "<s>u:A<e><e>;<s>a:[hm/B<e>]|<s>u:A<e><e>;<s>a:B<e>;<s>u:C<e>;<s>a:[so/D<e>]|");
  CHECK(text_of(template_of("{{ 'now ' if loop.last and m.role == 'user' }}{{ m.content }}")) ==
        "<s>u:now A<e><e>;<s>a:[hm/B<e>]|<s>u:A<e><e>;<s>a:hm/B<e>;<s>u:now C<e>;<s>a:[so/D<e>]|");

  // One whose prompt has words that a finished reply lacks.
  CHECK(text_of(ChatTemplate(plain.source() + "{{ 'well, ' if add_generation_prompt }}", marked_bytes())) ==
        "<s>u:A<e><e>;<s>a:well, [hm/B<e>]|<s>u:A<e><e>;<s>a:hm/B<e>;<s>u:C<e>;<s>a:well, [so/D<e>]|");

  CHECK(text_of(plain, 13) == "<s>u:A<e><e>;<s>a:[hm]|");
  CHECK(text_of(plain, 20) == "<s>u:A<e><e>;<s>a:[hm/B<e>]|");
  CHECK(chat_examples(plain, messages, 20).cut);
  CHECK(!chat_examples(plain, messages, 99).cut);
}

TEST_CASE("Chats are read as JSON lines, and counted if they are cut") {
  const ModelFolder folder;
  const auto read = [&](const std::string& lines, Index context = 12) {
    folder.write("chats.jsonl", lines);
    return read_chats(folder.path() / "chats.jsonl", template_of("{{ m.content }}"), 258, context);
  };
  const auto chat = [](const char* asked, const char* reply) {
    return std::format(
        R"({{"messages": [{{"role": "user", "content": "{}"}}, {{"role": "assistant", "content": "{}"}}]}})",
        asked, reply);
  };
  const Dataset data = read("\xEF\xBB\xBF" + chat("a", "b") + "\r\n\r\n" + chat("a", "long reply") + '\n' +
                            chat("long question", "b"));
  CHECK((data.size == 2 && data.cut == 2 && data.skipped == 1 && data.targets == 2 + 4));
  CHECK(shown({all_of(data)}) == "<s>u:a<e>;<s>a:[b<e>]|<s>u:a<e>;<s>a:[long]|");
  CHECK_ERROR(read(chat("a", "b"), 3), "every reply starts beyond the context of 3");
  CHECK_ERROR(read(R"([{"role": "user", "content": "a"}])"), "no message is an assistant's reply");
  CHECK_ERROR(read(chat("a", "b") + "\n\n{\"text\": 1}"),
              "chats.jsonl: line 3: each line must hold one conversation");
  CHECK_ERROR(read("[\n" + chat("a", "b") + "\n]"), "line 1: each line must hold one conversation");
  const auto with_reply = [&](const std::string& keys) {
    return read(R"([{"role": "user", "content": "a"}, {"role": "assistant", )" + keys + "}]");
  };
  CHECK_ERROR(with_reply(R"("content": "b", "weight": 0)"), "weight is 0");
  CHECK_ERROR(with_reply(R"("content": "b", "reasoning_content": "hm")"), "leaves out the reasoning");
  CHECK_ERROR(with_reply(R"("tool_calls": [{"name": "add"}])"), "leaves out a call of \"add\"");
  CHECK_ERROR(read(R"([{"role": "gpt"}])"), "line 1: messages[0].role must be");
}

TEST_CASE("Text is tokenized with its special tokens") {
  const ModelFolder folder;
  folder.write("text.txt", "a<e>b");
  CHECK(read_tokenized(folder.path() / "text.txt", marked_bytes(), 258, 9).at(0) ==
        Example{{'a', 257}, {257, 'b'}});
  CHECK_ERROR(read_tokenized(folder.path() / "text.txt", marked_bytes(), 256, 9), "a token id is 257");
}
#endif

}  // namespace
}  // namespace gyre::test
