// The first byte picks a tokenizer; the rest is encoded as text and decoded as ids.
#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "text/tokenizer_cases.hpp"

namespace {

struct Subject {
  std::string name;
  gyre::Tokenizer tokenizer;
};

std::vector<Subject> load_subjects() {
  std::vector<Subject> subjects;
  const nlohmann::json cases = gyre::test::tokenizer_fixture("cases");
  for (const auto& item : cases.items()) {
    subjects.push_back(
        {item.key(), gyre::test::tokenizer_of(item.value()["style"], item.value()["changes"])});
  }
  return subjects;
}

void check(bool condition) {
  if (!condition) std::abort();
}

/// By utf8proc, as a second opinion.
bool is_utf8(std::string_view text) {
  return utf8proc_decompose(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), nullptr, 0,
                            {}) >= 0;
}

void check_encoding(const Subject& subject, const std::string& text) {
  const gyre::Tokenizer& tokenizer = subject.tokenizer;
  const auto plain = tokenizer.encode(text, {.add_bos = false});
  const auto marked = tokenizer.encode(text, {.special_tokens = true, .add_bos = false});
  for (const gyre::Token token : plain) {
    check(!tokenizer.is_special(token) || token == tokenizer.find("<unk>") ||
          token == tokenizer.find("[UNK]"));
  }
  if (subject.name == "llama3" || subject.name == "smollm" ||
      subject.name == "tekken") {  // these lose nothing
    check(tokenizer.decode(plain) == text && tokenizer.decode(marked) == text);
  }
}

void check_pair(const gyre::Tokenizer& tokenizer, const std::string& text) {
  const gyre::Index limit = 4 + std::ssize(text) % 16;
  const gyre::Encoding whole = tokenizer.encode_pair(text, "the river", {.lowercase = true});
  const gyre::Encoding cut =
      tokenizer.encode_pair(text, "the river", {.max_tokens = limit, .lowercase = true});
  check(std::ssize(cut.ids) == (std::min)(limit, std::ssize(whole.ids)) &&
        cut.type_ids.size() == cut.ids.size());
  check(cut.truncated == (cut.ids != whole.ids));
}

void check_decoding(const gyre::Tokenizer& tokenizer, const std::string& bytes) {
  gyre::StreamDecoder decoder(tokenizer);
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    check(is_utf8(decoder.push((bytes[i] & 1) << 8 | (bytes[i + 1] & 0xFF))));
  }
  check(is_utf8(decoder.finish()));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<Subject> subjects = load_subjects();
  if (size == 0) return 0;
  const Subject& subject = subjects[data[0] % subjects.size()];
  const std::string bytes(data + 1, data + size);
  check_decoding(subject.tokenizer, bytes);

  const std::size_t valid = gyre::detail::valid_length(bytes);
  check(is_utf8(bytes) == (valid == bytes.size()));
  check_encoding(subject, bytes.substr(0, valid));
  check_pair(subject.tokenizer, bytes.substr(0, valid));
  return 0;
}
