#include <cstdint>
#include <format>
#include <random>
#include <string>

#include "constraint/constrained.hpp"

namespace gyre::test {

TEST_CASE("a regular expression matches the whole text") {
  check_texts(regex(R"(\d{3}-[a-c]+)"), {"123-a", "000-cab"},
              {"", "12-a", "123-", "123-d", "x123-a", "123-a "});
  check_texts(regex("a|bc|"), {"a", "bc", ""}, {"b", "abc"});
  check_texts(regex("(?:ab){2,}?(?<tail>c)?"), {"abab", "abababc"}, {"ab", "ababcc"});
  check_texts(regex("^a$|b^|$c"), {"a"}, {"b", "c"});
  check_texts(regex("a{b}]"), {"a{b}]"}, {"a"});
  check_texts(regex("(a*)*b"), {"b", "aaab"}, {"aa"});
}

TEST_CASE("classes and escapes mean what they do in ECMAScript") {
  check_texts(regex(R"(\d\w\s)"), {"1_ ", "0a\u00A0", "9Z\uFEFF"}, {"٣a ", "1é ", "1ax"});
  check_texts(regex("."), {"a", "é", "€", "😀", "\U0010FFFF"}, {"\n", "\r", "\u2028", "ab"});
  check_texts(regex(R"([\w-.][^\D][a\-z][]?[^])"), {"-1-\n", ".0zé"}, {"+1-x", "a1bx"});
  check_texts(regex(R"(\x41\u00e9\u{1F600}\uD83D\uDE00\cJ[\b]\/)"), {"Aé😀😀\n\b/"}, {});
  check_texts(regex(R"(\p{Lu}\p{Letter}\P{L})"), {"Éж1", "A中 "}, {"éa1", "A11", "Aaa"});
}

TEST_CASE("lookaheads at the start are further conditions") {
  check_texts(regex(R"((?=.*\d)(?!.*\.\.)[a-z\d.]{3,5})"), {"a.1", "12345"}, {"abc", "a..1", "a1"});
}

TEST_CASE("only valid UTF-8 is allowed") {
  check_texts(
      regex("[^]*"), {"\uD7FF\uE000\u07FF\u0800\U00010000"},
      {"\x80", "\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xC3"});
  CHECK_ERROR(regex(R"(\uD800)"), "allows no text");
}

TEST_CASE("a range of characters ends exactly where it says") {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const auto first = static_cast<char32_t>(1 + random() % (0x1000U << round % 9));
    const auto last = static_cast<char32_t>(first + random() % (16U << round % 12));
    const Constraint range =
        regex(std::format("\\0|[\\u{{{:x}}}-\\u{{{:x}}}]", std::uint32_t{first}, std::uint32_t{last}));
    for (const char32_t code :
         std::u32string{first - 1, first, first + 64, (first + last) / 2, last, last + 1}) {
      if (code == 0 || (code >= 0xD800 && code <= 0xDFFF)) continue;
      CAPTURE(round, std::uint32_t{code});
      CHECK(fits(range, detail::utf8_of(code)) == (code >= first && code <= last));
    }
  }
}

TEST_CASE("syntax that is not supported is refused by name") {
  CHECK_ERROR(regex(R"((a)\1)"), "a backreference");
  CHECK_ERROR(regex(R"(\bword)"), "a word boundary");
  CHECK_ERROR(regex("(?<=a)b"), "a lookbehind");
  CHECK_ERROR(regex("a(?=b)b"), "a lookahead");
  CHECK_ERROR(regex("(?i)a"), "a flag");
  CHECK_ERROR(regex("(?>a)"), "an atomic group");
  CHECK_ERROR(regex("a++"), "a possessive quantifier");
  CHECK_ERROR(regex("[[:alpha:]]"), "a POSIX class");
  CHECK_ERROR(regex("a{,3}"), "a count with no minimum");
  CHECK_ERROR(regex(R"(\p{Greek})"), R"(the Unicode property "Greek")");
  CHECK_ERROR(regex(R"(a\Z)"), R"(the escape \Z)");
}

TEST_CASE("a malformed expression is refused") {
  CHECK_ERROR(regex("(a"), "a missing )");
  CHECK_ERROR(regex("a)"), "closes nothing");
  CHECK_ERROR(regex("[a"), "unfinished");
  CHECK_ERROR(regex("a\\"), "unfinished");
  CHECK_ERROR(regex("*a"), "nothing to repeat");
  CHECK_ERROR(regex("[z-a]"), "a range with a bad end");
  CHECK_ERROR(regex("a{3,2}"), "maximum is below");
  CHECK_ERROR(regex("a{99999999999}"), "the bad number");
  CHECK_ERROR(regex("a{1,2,}"), "the bad number");
  CHECK_ERROR(regex("\xFF"), "not valid UTF-8");
  CHECK_ERROR(regex(std::string(100'000, '(')), "nested deeper than the limit");
  CHECK_ERROR(regex(std::string(to_size(kMaxConstraintBytes) + 1, 'a')), "the limit is 1048576");
  CHECK_ERROR(regex("(a{2000}){2000}"), "too complex");
}

TEST_CASE("a choice is one of its texts") {
  const Constraint choice = byte_compiler().choice({"no", "not sure", "a.b", "où", "no"});
  check_texts(choice, {"no", "not sure", "a.b", "où"}, {"", "not", "axb", "nono"});
  CHECK_FALSE(after(choice, "no")->is_finished());
  CHECK(after(choice, "not sure")->is_finished());
  CHECK(byte_compiler().choice({""}).start()->is_finished());
  CHECK_ERROR(byte_compiler().choice({}), "allows no text");
  CHECK_ERROR(byte_compiler().choice({"\xC3"}), "not valid UTF-8");
}

}  // namespace gyre::test
