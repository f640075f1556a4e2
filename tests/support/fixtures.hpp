#pragma once

#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "gyre/core/matrix.hpp"

namespace gyre::test {

/// tests/fixtures/NAME.json, which a script in tests/reference wrote.
inline nlohmann::json fixture(const std::string& name) {
  return nlohmann::json::parse(std::ifstream(GYRE_FIXTURES "/" + name + ".json"));
}

/// A list of rows, or a list of numbers as one row.
template <class Scalar>
Matrix<Scalar> matrix_from(const nlohmann::json& list) {
  if (!list.at(0).is_array()) return matrix_from<Scalar>(nlohmann::json::array({list}));
  Matrix<Scalar> matrix(std::ssize(list), std::ssize(list.at(0)));
  Scalar* next = matrix.data();
  for (const nlohmann::json& row : list) {
    for (const nlohmann::json& number : row) *next++ = static_cast<Scalar>(number.get<double>());
  }
  return matrix;
}

template <class T>
std::optional<T> optional_from(const nlohmann::json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<T>());
}

}  // namespace gyre::test
