#pragma once

#include <algorithm>
#include <array>
#include <format>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace gyre::detail {

/// A regular expression for each `format` that is enforced. All that it matches has the format, but rare
/// forms are left out: leap seconds, quoted local parts, and addresses in place of host names.
inline const std::map<std::string, std::string, std::less<>>& format_patterns() {
  static const auto patterns = [] {
    const std::string leap_year =
        R"((\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00))";
    const std::string year = R"(([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]))";
    const std::string day =
        R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
    const std::string date = std::format("({}-{}|{}-02-29)", year, day, leap_year);
    const std::string time =
        std::format(R"({0}:[0-5]\d(\.\d{{1,9}})?(Z|[+-]{0}))", R"(([01]\d|2[0-3]):[0-5]\d)");
    const std::string clock_span = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
    const std::string byte = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
    const std::string label = "[A-Za-z0-9]+(-+[A-Za-z0-9]+)*";
    const std::string atom = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+";
    const std::string in_path = "([A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})";
    const auto uuid = [](std::string_view version, std::string_view variant) {
      return std::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", "[0-9a-fA-F]", version,
                         variant);
    };
    std::string ipv6 = "(H:){7}H|::((H:){0,6}H)?";
    for (int before = 1; before <= 7; ++before) {
      ipv6 += std::format("|(H:){{{}}}:", before) +
              (before < 7 ? std::format("((H:){{0,{}}}H)?", 6 - before) : "");
    }
    while (ipv6.contains('H')) ipv6.replace(ipv6.find('H'), 1, "[0-9a-fA-F]{1,4}");

    return std::map<std::string, std::string, std::less<>>{
        {"date", date},
        {"time", time},
        {"date-time", date + 'T' + time},
        {"duration", std::format(R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({0})?|{0}|\d+W))", clock_span)},
        {"email", std::format(R"({0}(\.{0})*@{1}(\.{1})+)", atom, label)},
        {"uri", std::format(R"([A-Za-z][A-Za-z0-9+.-]*:(//{0}(\.{0})*(:\d{{1,5}})?|{1}+)(/{1}*)*)"
                            R"((\?({1}|[/?])*)?(#({1}|[/?])*)?)",
                            label, in_path)},
        {"ipv4", std::format(R"({0}(\.{0}){{3}})", byte)},
        {"ipv6", ipv6},
        {"uuid", uuid("[0-9a-fA-F]", "[0-9a-fA-F]")},
        {"uuid4", uuid("4", "[89abAB]")},
        // pydantic's names for strings that may hold anything
        {"password", "[^]*"},
        {"binary", "[^]*"},
        {"path", "[^]*"},
    };
  }();
  return patterns;
}

/// zod writes these beside a `pattern` that says all that they mean.
inline bool is_name_of_a_pattern(std::string_view format) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"base64", "base64url", "cidrv4", "cidrv6", "cuid", "cuid2", "e164", "ends_with", "includes", "ksuid",
       "lowercase", "nanoid", "starts_with", "ulid", "uppercase", "xid"});
  return std::ranges::contains(kNames, format);
}

}  // namespace gyre::detail
