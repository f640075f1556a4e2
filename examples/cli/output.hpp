#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <format>
#include <nlohmann/json.hpp>
#include <print>
#include <string>
#include <vector>

#include "gyre/model/parameters.hpp"

namespace gyre::cli {

/// What commands print: keys stay in the order given.
using Report = nlohmann::ordered_json;

inline void print_json(const Report& report, int indent = 2) {
  std::println("{}", report.dump(indent, ' ', false, Report::error_handler_t::replace));
}

inline Report report_of(const ParameterCounts& counts) {
  return {{"total", counts.total}, {"active_min", counts.active_min}, {"active_max", counts.active_max}};
}

inline std::string fixed(double value, int decimals) { return std::format("{:.{}f}", value, decimals); }

inline std::string percent(double share) { return fixed(100 * share, 1) + '%'; }

/// 1234567 as 1,234,567.
inline std::string grouped(std::int64_t count) {
  std::string text = std::to_string(count);
  for (auto end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

inline std::string grouped_range(std::int64_t low, std::int64_t high) {
  return low == high ? grouped(low) : grouped(low) + " to " + grouped(high);
}

inline std::string byte_size(std::int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e4) return grouped(bytes) + " bytes";
  return size < 1e6   ? fixed(size / 1e3, 1) + " kB"
         : size < 1e9 ? fixed(size / 1e6, 1) + " MB"
                      : fixed(size / 1e9, 2) + " GB";
}

/// 3, 3, 2 as "2 x 3 + 2".
inline std::string list_widths(const std::vector<Index>& widths) {
  std::string text;
  for (auto run = widths.begin(); run != widths.end();) {
    const auto end = std::find_if(run, widths.end(), [&](Index width) { return width != *run; });
    if (!text.empty()) text += " + ";
    text += end - run > 1 ? std::format("{} x {}", end - run, *run) : std::to_string(*run);
    run = end;
  }
  return text;
}

/// What a person calls a file or model: its last part, or in Hugging Face's cache, the repository. Valid
/// UTF-8.
inline std::string short_name(const std::filesystem::path& path) {
  auto whole = std::filesystem::absolute(path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  if (whole.parent_path().filename() == "snapshots") whole = whole.parent_path().parent_path();
  std::string name = path == "-" ? "standard input" : whole.filename().string();
  if (name.starts_with("models--")) name.erase(0, name.rfind("--") + 2);  // models--OWNER--NAME
  return Report::parse(Report(name).dump(-1, ' ', false, Report::error_handler_t::replace));
}

using Table = std::vector<std::vector<std::string>>;

/// Of every column but the first, which is always set left.
enum class Align { left, right };

inline void print_table(const Table& table, Align align = Align::right) {
  const auto characters = [](const std::string& utf8) {
    return to_size(std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; }));
  };
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize((std::max)(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = (std::max)(widths[i], characters(row[i]));
  }
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters(row[i]), ' ');
      line += (i == 0 || align == Align::left ? row[i] + padding : padding + row[i]) + "  ";
    }
    std::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace gyre::cli
