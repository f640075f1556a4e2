#pragma once

#include <string>
#include <string_view>

#include "gyre/core/error.hpp"

namespace gyre::detail {

/// Rewrites a pattern of tokenizer.json, which is written for Oniguruma, so that PCRE2 matches the same
/// text. Syntax that the two engines read differently, and that has no rewriting here, is refused.
class RegexDialect {
 public:
  static std::string to_pcre2(std::string_view pattern) {
    RegexDialect dialect(pattern);
    while (!dialect.rest_.empty()) dialect.translate_next();
    return dialect.out_;
  }

 private:
  explicit RegexDialect(std::string_view pattern) : rest_(pattern) {}

  void translate_next() {
    if (rest_[0] == '\\' && rest_.size() > 1) return translate_escape();
    if (in_class_) {
      refuse_any({"[", "&&"});  // nested classes and intersections
      in_class_ = rest_[0] != ']';
    } else if (rest_[0] == '[') {
      refuse_any({"[]", "[^]"});
      in_class_ = true;
    } else {
      refuse_any({"(*", "{,", "}+", "}?"});
      if (rest_.starts_with("(?") && !starts_with_any({"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"})) {
        refuse(rest_.substr(0, 4));
      }
    }
    copy(1);
  }

  void translate_escape() {
    const char letter = rest_[1];
    const bool is_letter = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
    if (letter == 's' || letter == 'S') {  // PCRE2's own \s also takes U+180E
      out_ += letter == 's' ? "\\p{White_Space}" : "\\P{White_Space}";
      rest_.remove_prefix(2);
    } else if (starts_with_any({"\\p{", "\\P{", "\\x{"})) {
      copy(3);
      const std::string_view name = rest_.substr(0, rest_.find('}'));
      // Past the general categories come the scripts, which PCRE2 would widen by their extensions.
      if (letter != 'x' && name.size() > 2) out_ += "sc:";
      copy(name.size() + 1);
    } else if (starts_with_any({"\\d", "\\D", "\\f", "\\n", "\\r", "\\t"}) ||
               !(is_letter || (letter >= '0' && letter <= '9'))) {
      copy(2);
    } else {
      refuse(rest_.substr(0, 2));
    }
  }

  void copy(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    out_ += taken;
    rest_.remove_prefix(taken.size());
  }

  bool starts_with_any(std::initializer_list<std::string_view> starts) const {
    for (const std::string_view start : starts) {
      if (rest_.starts_with(start)) return true;
    }
    return false;
  }

  void refuse_any(std::initializer_list<std::string_view> constructs) const {
    for (const std::string_view construct : constructs) {
      if (rest_.starts_with(construct)) refuse(construct);
    }
  }

  [[noreturn]] void refuse(std::string_view construct) const {
    fail("a pattern uses \"{}{}{}, which is not supported", construct, '"',
         in_class_ ? " inside a class" : "");
  }

  std::string_view rest_;
  std::string out_;
  bool in_class_ = false;
};

}  // namespace gyre::detail
