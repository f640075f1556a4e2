#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "gyre/text/template/values/value.hpp"

namespace gyre::detail::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback = {};  // without one, the argument is required
};

/// Those of a call.
struct Arguments {
  Items positional = {};
  Dict named = {};

  /// The argument for the parameter at `index`, or null.
  const Value* find(std::size_t index, std::string_view name) const {
    const Value* by_name = named.find_name(name);
    if (index >= positional.size()) return by_name;
    require(by_name == nullptr, "the argument {} is given twice", in_quotes(name));
    return &positional[index];
  }

  /// Refuses an argument that none of `parameters`, which have a `name`, takes.
  void require_within(const auto& parameters) const {
    require(positional.size() <= std::size(parameters), "{} arguments are given, but at most {} are taken",
            positional.size(), std::size(parameters));
    for (const Dict::Entry& entry : named) {
      const std::string_view name = entry.key.text().view();
      count_step(std::size(parameters) * kBytesPerStep);
      require(std::ranges::any_of(parameters, [&](const auto& parameter) { return parameter.name == name; }),
              "there is no parameter {}", in_quotes(name));
    }
  }

  void require_none() const { require_within(std::array<Parameter, 0>()); }

  /// A value for each parameter: `const auto [width, first] = arguments.bind({{"width", 4}, {"first",
  /// false}})`.
  template <std::size_t Count>
  std::array<Value, Count> bind(const Parameter (&parameters)[Count]) const {
    require_within(parameters);
    std::array<Value, Count> values;
    for (std::size_t i = 0; i < Count; ++i) {
      const auto& [name, fallback] = parameters[i];
      const Value* given = find(i, name);
      if (given == nullptr && !fallback) fail("the argument {} is missing", in_quotes(name));
      values[i] = given != nullptr ? *given : *fallback;
    }
    return values;
  }

  /// The one argument of a function that needs one.
  Value only(std::string_view name) const { return bind({{name}})[0]; }

  /// All but the first `count` positional ones.
  Arguments after(std::size_t count) const {
    require(positional.size() >= count, "an argument is missing");
    return {Items(positional.begin() + static_cast<std::ptrdiff_t>(count), positional.end()), named};
  }
};

/// A filter, test or method: `subject` stands before the "|", the "is" or the dot.
using Builtin = Value (*)(const Value& subject, const Arguments& arguments);
using Builtins = std::map<std::string_view, Builtin>;

/// The builtin of a function that takes the subject alone.
template <auto Apply>
Value without_arguments(const Value& subject, const Arguments& arguments) {
  arguments.require_none();
  return Apply(subject);
}

/// `kind`: what the message calls it if there is none of this name.
inline Builtin look_up(const Builtins& builtins, std::string_view kind, std::string_view name) {
  const auto found = builtins.find(name);
  if (found == builtins.end()) refuse("the {} {}", kind, in_quotes(name));
  return found->second;
}

}  // namespace gyre::detail::jinja
