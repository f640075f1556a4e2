#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>

#include "gyre/kernels/swiglu.hpp"
#include "input.hpp"
#include "json_array.hpp"

namespace gyre::cli {

struct SwigluCommand {
  std::filesystem::path path;

  void declare(CLI::App& app) {
    app.add_option("CASE", path, "JSON with x [..., d], w_g and w_v [d, H], w_o [H, d] and base_params")
        ->required()
        ->type_name("");
  }

  void run() const {
    const nlohmann::json request = read_request(path);
    const JsonArray<double> x(request, "x", JsonArray<double>::kAnyRank);
    const auto weight = [&](const char* key) { return JsonArray<double>(request, key, 2).matrix(); };
    const auto budget = request.find("base_params");
    require(budget != request.end() && budget->is_number(), "the request needs a number \"base_params\"");

    const auto [output, hidden_width, parameter_count] =
        budget_swiglu(x.matrix(), weight("w_g"), weight("w_v"), weight("w_o"), budget->get<double>());

    const Matrix<double> rows = output;
    require(all_finite(Format::f64, rows.data(), rows.size()), "the output overflows double precision");
    std::cout << R"({"output":)";
    write_array(std::cout, x.shape(), rows.data());
    std::cout << R"(,"hidden_width":)" << hidden_width << R"(,"parameter_count":)" << parameter_count
              << "}\n";
  }
};

}  // namespace gyre::cli
