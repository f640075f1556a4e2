#pragma once

#include <ctime>
#include <iomanip>
#include <list>
#include <locale>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/template/builtins/arguments.hpp"
#include "gyre/text/template/values/iteration.hpp"
#include "gyre/text/template/values/spelling.hpp"

namespace gyre::detail::jinja {

/// transformers allows no other name in a namespace.
inline void require_public(std::string_view name) {
  require(!name.starts_with('_'), "a namespace cannot hold {}, which starts with an underscore",
          in_quotes(name));
}

/// The functions that every template has.
class Globals {
 public:
  static bool has(std::string_view name) {
    return is_one_of(name, {"cycler", "dict", "joiner", "lipsum", "namespace", "raise_exception", "range",
                            "strftime_now"});
  }

  Value call(std::string_view name, const Arguments& arguments) {
    if (name == "dict") return dict(arguments);
    if (name == "namespace") return make_namespace(arguments);
    if (name == "range") return range(arguments);
    if (name == "strftime_now") return strftime_now(arguments.only("format").text());
    if (name != "raise_exception") refuse("the function {}", in_quotes(name));
    fail("the template says: {}", printable(to_str(arguments.only("message")).text()));
  }

 private:
  /// Short and harmless enough for a terminal.
  static std::string printable(const Text& text) {
    constexpr std::size_t kLongest = 500;
    std::string shown;
    text.for_each_letter([&](const Text::Letter& letter) {
      if (letter.offset < kLongest) shown += is_printable(letter.code) ? letter.bytes : " ";
    });
    return text.size() > kLongest ? shown + "..." : shown;
  }

  static Dict dict(const Arguments& arguments) {
    require(arguments.positional.size() <= 1, "a dict is made from at most one value");
    Dict result;
    for (const Value& source : arguments.positional) {
      source.require_defined();
      for (const Value& entry : source.is(Type::dict) ? pairs_of(source.dict()) : Elements(source).items()) {
        const Elements pair(entry);
        require(pair.size() == 2, "a dict is made from pairs");
        result.set(pair.items()[0], pair.items()[1]);
      }
    }
    for (const auto& [key, value] : arguments.named) result.set(key, value);
    return result;
  }

  Value make_namespace(const Arguments& arguments) {
    Dict& members = namespaces_.emplace_back(dict(arguments));
    for (const Dict::Entry& member : members) require_public(member.key.text().view());
    return Namespace{&members};
  }

  static Value range(const Arguments& arguments) {
    constexpr std::size_t kMostItems = 100'000;  // as in Jinja's sandbox
    auto [start, stop, step] = arguments.bind({{"start"}, {"stop", 0}, {"step", 1}});
    if (arguments.positional.size() == 1) std::swap(start, stop);
    require(step.integer() != 0, "a range's step cannot be zero");
    Items items;
    for (Integer i = start.integer(); step.integer() > 0 ? i < stop.integer() : i > stop.integer();) {
      require(items.size() < kMostItems, "a range has more than {} items", kMostItems);
      items.emplace_back(i);
      if (__builtin_add_overflow(i, step.integer(), &i)) break;
    }
    return {std::move(items), Sequence::Kind::range};
  }

  static std::tm local_time() {
    const std::time_t now = std::time(nullptr);
    std::tm parts{};
#ifdef _WIN32
    localtime_s(&parts, &now);
#else
    localtime_r(&now, &parts);
#endif
    return parts;
  }

  /// In English, whatever the program's locale. "%-d" is "%d" without its padding.
  static Text strftime_now(const Text& format) {
    const std::tm now = local_time();
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    Text out;
    std::size_t done = 0;
    for (std::size_t at = format.find("%"); at != Text::kEnd; at = format.find("%", done)) {
      out.append(format, done, at);
      const std::string_view directive = format.view().substr(at, format.matches_at(at, "%-") ? 3 : 2);
      if (directive.size() == 1 ||
          !std::string_view("aAbBcdDeFHIjmMpRSTuUwWxXyY%").contains(directive.back()))
        refuse("the time format {}", in_quotes(format.view()));
      count_step(16 * kBytesPerStep);  // a stream is slow
      stream.str("");
      stream << std::put_time(&now, std::string{'%', directive.back()}.c_str());
      std::string_view field = stream.view();
      while (directive.size() == 3 && field.size() > 1 && (field[0] == '0' || field[0] == ' '))
        field.remove_prefix(1);
      done = at + directive.size();
      out.append(field, format.part(at, done).has_input());
    }
    out.append(format, done);
    return out;
  }

  std::list<Dict, Counted<Dict>> namespaces_;
};

}  // namespace gyre::detail::jinja
