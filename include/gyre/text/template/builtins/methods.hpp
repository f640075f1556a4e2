#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>

#include "gyre/text/template/builtins/arguments.hpp"
#include "gyre/text/template/builtins/strings.hpp"
#include "gyre/text/template/values/comparison.hpp"
#include "gyre/text/template/values/formatting.hpp"

// The methods of Python's str, dict and list, and of Jinja's `loop`.
namespace gyre::detail::jinja {
namespace methods {

template <Side From>
Value strip(const Value& self, const Arguments& arguments) {
  return stripped(self, arguments.bind({{"chars", None()}})[0], From);
}

template <Side From>
Value split(const Value& self, const Arguments& arguments) {
  const auto [separator, times] = arguments.bind({{"sep", None()}, {"maxsplit", -1}});
  if (separator.is(Type::none)) return split_words(self.text(), times.integer(), From);
  return split_at(self.text(), separator.text().view(), times.integer(), From);
}

inline Value splitlines(const Value& self, const Arguments& arguments) {
  return split_lines(self.text(), arguments.bind({{"keepends", false}})[0].integer() != 0);
}

template <Side From>
Value partition(const Value& self, const Arguments& arguments) {
  const Value separator = arguments.only("sep");
  Items parts = split_at(self.text(), separator.text().view(), 1, From);
  if (parts.size() == 1) {
    parts.insert(From == Side::left ? parts.end() : parts.begin(), 2, Value(""));
  } else {
    const std::size_t at = parts[0].text().size();
    parts.emplace(parts.begin() + 1, self.text().part(at, at + separator.text().size()));
  }
  return {std::move(parts), Sequence::Kind::tuple};
}

inline bool has_affix(const Text& text, const Text& affix, Side side) {
  return affix.size() <= text.size() &&
         text.matches_at(side == Side::left ? 0 : text.size() - affix.size(), affix.view());
}

/// startswith and endswith, which take a string or a tuple of them.
template <Side At>
Value has_any_affix(const Value& self, const Arguments& arguments) {
  const Value affix = arguments.only("affix");
  const auto fits = [&](const Value& one) { return has_affix(self.text(), one.text(), At); };
  return affix.is(Sequence::Kind::tuple) ? std::ranges::any_of(affix.sequence().items, fits) : fits(affix);
}

template <Side At>
Value remove_affix(const Value& self, const Arguments& arguments) {
  const Value affix = arguments.only("affix");
  if (!has_affix(self.text(), affix.text(), At)) return self;
  const std::size_t size = affix.text().size();
  return At == Side::left ? self.text().part(size) : self.text().part(0, self.text().size() - size);
}

/// In characters, or -1.
template <Side From>
Value find(const Value& self, const Arguments& arguments) {
  const auto [part, start] = arguments.bind({{"sub"}, {"start", 0}});
  const Text& text = self.text();
  const auto length = static_cast<Integer>(text.length());
  if (start.integer() > length) return -1;
  const Integer first =
      start.integer() < 0 ? (std::max)(start.integer() + length, Integer{0}) : start.integer();
  const std::size_t from = text.offset_of(to_size(first));
  const std::string_view needle = part.text().view();
  const std::size_t at = From == Side::left ? text.find(needle, from) : text.find_last(needle, text.size());
  return at == Text::kEnd || at < from ? Value(-1)
                                       : count_value(to_size(first) + text.part(from, at).length());
}

template <Side From>
Value index(const Value& self, const Arguments& arguments) {
  const Value found = find<From>(self, arguments);
  require(found.integer() >= 0, "the substring is not found");
  return found;
}

inline Value count(const Value& self, const Arguments& arguments) {
  const Value part = arguments.only("sub");
  if (part.text().empty()) return count_value(self.text().length() + 1);
  return count_value(split_at(self.text(), part.text().view(), -1).size() - 1);
}

inline Value replace(const Value& self, const Arguments& arguments) {
  const auto [old_text, new_text, times] = arguments.bind({{"old"}, {"new"}, {"count", -1}});
  return replaced(self.text(), old_text.text(), new_text.text(), times.integer());
}

inline Value join(const Value& self, const Arguments& arguments) {
  return join_strings(Elements(arguments.only("iterable")).items(), self.text());
}

inline Value format(const Value& self, const Arguments& arguments) {
  return brace_format(self.text(), arguments.positional, arguments.named);
}

inline Value title(const Value& self) {
  return recased(self,
                 [](auto previous) { return previous && is_cased(*previous) ? Case::lower : Case::title; });
}

inline bool consists_of(const Value& self, const auto& test) {
  bool all = !self.text().empty();
  self.text().for_each_letter([&](const Text::Letter& letter) { all = all && test(letter.code); });
  return all;
}

inline bool is_all_space(const Value& self) { return consists_of(self, is_space); }
inline bool is_all_lower(const Value& self) { return is_in_case(self, Case::lower); }
inline bool is_all_upper(const Value& self) { return is_in_case(self, Case::upper); }

inline bool is_all_letters(const Value& self) {
  return consists_of(
      self, [](char32_t code) { return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); });
}

inline bool is_all_digits(const Value& self) {
  return consists_of(self, [](char32_t code) {
    // Python counts "²" and not "½", which utf8proc does not tell apart.
    if (properties_of(code).category == UTF8PROC_CATEGORY_NO)
      refuse("isdigit of {}", in_quotes(utf8_of(code)));
    return properties_of(code).category == UTF8PROC_CATEGORY_ND;
  });
}

inline Value get(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", None()}});
  const Value* found = self.dict().find(key);
  return found == nullptr ? fallback : *found;
}

inline Value items(const Value& self) { return {pairs_of(self.dict()), Sequence::Kind::dict_items}; }
inline Value keys(const Value& self) { return {Elements(self).items(), Sequence::Kind::dict_keys}; }

inline Value values(const Value& self) {
  Items all;
  for (const Dict::Entry& entry : self.dict()) all.push_back(entry.value);
  return {std::move(all), Sequence::Kind::dict_values};
}

inline Value copy(const Value& self) { return self; }

inline Value count_item(const Value& self, const Arguments& arguments) {
  const Value wanted = arguments.only("value");
  return Integer{std::ranges::count_if(self.sequence().items, std::bind_front(equal, wanted))};
}

inline Value index_of_item(const Value& self, const Arguments& arguments) {
  const Items& all = self.sequence().items;
  const auto found = std::ranges::find_if(all, std::bind_front(equal, arguments.only("value")));
  require(found != all.end(), "the value is not in the list");
  return Integer{found - all.begin()};
}

inline Value cycle(const Value& self, const Arguments& arguments) {
  require(!arguments.positional.empty(), "there is nothing to cycle through");
  return arguments.positional[self.loop().index() % arguments.positional.size()];
}

}  // namespace methods

inline Value call_method(const Value& self, std::string_view name, const Arguments& arguments) {
  using namespace methods;
  static const Builtins of_strings{
      {"capitalize", without_arguments<capitalized>},
      {"count", count},
      {"endswith", has_any_affix<Side::right>},
      {"find", find<Side::left>},
      {"format", format},
      {"index", methods::index<Side::left>},
      {"isalpha", without_arguments<is_all_letters>},
      {"isdigit", without_arguments<is_all_digits>},
      {"islower", without_arguments<is_all_lower>},
      {"isspace", without_arguments<is_all_space>},
      {"isupper", without_arguments<is_all_upper>},
      {"join", join},
      {"lower", without_arguments<lowered>},
      {"lstrip", strip<Side::left>},
      {"partition", partition<Side::left>},
      {"removeprefix", remove_affix<Side::left>},
      {"removesuffix", remove_affix<Side::right>},
      {"replace", replace},
      {"rfind", find<Side::right>},
      {"rindex", methods::index<Side::right>},
      {"rpartition", partition<Side::right>},
      {"rsplit", split<Side::right>},
      {"rstrip", strip<Side::right>},
      {"split", split<Side::left>},
      {"splitlines", splitlines},
      {"startswith", has_any_affix<Side::left>},
      {"strip", strip<Side::both>},
      {"title", without_arguments<title>},
      {"upper", without_arguments<uppered>},
  };
  static const Builtins of_others{
      {"copy", without_arguments<copy>},
      {"count", count_item},
      {"cycle", cycle},
      {"get", get},
      {"index", index_of_item},
      {"items", without_arguments<items>},
      {"keys", without_arguments<keys>},
      {"values", without_arguments<values>},
  };
  // These would have to escape their arguments, or give safe strings.
  if (self.is_safe() && (name.contains("split") || name.contains("partition") || name.starts_with("remove") ||
                         is_one_of(name, {"format", "join", "replace"})))
    refuse("the method {} of a safe string", in_quotes(name));
  return look_up(self.is(Type::string) ? of_strings : of_others, "method", name)(self, arguments);
}

}  // namespace gyre::detail::jinja
