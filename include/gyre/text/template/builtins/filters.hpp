#pragma once

#include <string_view>

#include "gyre/text/template/builtins/scalar_filters.hpp"
#include "gyre/text/template/builtins/sequence_filters.hpp"

namespace gyre::detail::jinja {

inline Builtin find_filter(std::string_view name);

namespace filters {

/// `map(attribute=path)`, or `map(filter, its arguments...)`.
inline Value map(const Value& value, const Arguments& arguments) {
  Items results;
  if (!is_true(value)) return generator_of({});
  if (arguments.positional.empty()) {
    const auto [attribute, otherwise] = arguments.bind({{"attribute"}, {"default", None()}});
    for (const Value& item : Elements(value)) results.push_back(follow(item, attribute, otherwise));
  } else {
    const Builtin filter = find_filter(arguments.positional[0].text().view());
    if (filter == map) refuse("mapping the filter \"map\"");  // which could recurse without end
    const Arguments rest = arguments.after(1);
    for (const Value& item : Elements(value)) results.push_back(filter(item, rest));
  }
  return generator_of(std::move(results));
}

}  // namespace filters

/// What follows `|`.
inline Builtin find_filter(std::string_view name) {
  static const Builtins all{
      {"abs", without_arguments<filters::absolute>},
      {"capitalize", without_arguments<filters::capitalize>},
      {"count", without_arguments<filters::length>},
      {"d", filters::fallback},
      {"default", filters::fallback},
      {"dictsort", filters::dictsort},
      {"e", without_arguments<html_escaped>},
      {"escape", without_arguments<html_escaped>},
      {"first", without_arguments<filters::first>},
      {"float", filters::to_float},
      {"format", filters::format},
      {"indent", filters::indent},
      {"int", filters::to_int},
      {"items", without_arguments<filters::items>},
      {"join", filters::join},
      {"last", without_arguments<filters::last>},
      {"length", without_arguments<filters::length>},
      {"list", without_arguments<filters::list>},
      {"lower", without_arguments<filters::lower>},
      {"map", filters::map},
      {"max", filters::extreme<true>},
      {"min", filters::extreme<false>},
      {"reject", filters::select<false, false>},
      {"rejectattr", filters::select<false, true>},
      {"replace", filters::replace},
      {"reverse", without_arguments<filters::reverse>},
      {"round", filters::round},
      {"safe", without_arguments<filters::safe>},
      {"select", filters::select<true, false>},
      {"selectattr", filters::select<true, true>},
      {"sort", filters::sort},
      {"string", without_arguments<to_str>},
      {"sum", filters::sum},
      {"title", without_arguments<filters::title>},
      {"tojson", filters::tojson},
      {"trim", filters::trim},
      {"unique", filters::unique},
      {"upper", without_arguments<filters::upper>},
  };
  return look_up(all, "filter", name);
}

}  // namespace gyre::detail::jinja
