#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "gyre/io/messages.hpp"
#include "gyre/text/template/values/text.hpp"

namespace gyre::detail::jinja {

class Value;
class Dict;
class Loop;
struct Function;
struct Macro;

using Integer = std::int64_t;
using Items = CountedVector<Value>;

/// What a missing variable, key or item gives. It prints as nothing, and is false and empty; any other use of
/// it is an error.
struct Undefined {
  std::string what = "the value";
};

struct None {};

/// The one thing that a template can change. The evaluator owns the members, so a cycle leaks nothing.
struct Namespace {
  Dict* members;
};

/// Python's sequences differ in how they print and in what they allow.
struct Sequence {
  enum class Kind { list, tuple, range, dict_keys, dict_values, dict_items, generator };
  enum class Read { never, partly, wholly };

  Kind kind;
  Items items;
  mutable Read read = Read::never;  // a generator yields its items once
};

/// A Python value, cheap to copy.
class Value {
 public:
  /// In the order of `data_`'s alternatives.
  enum class Type {
    undefined,
    none,
    boolean,
    integer,
    real,
    string,
    sequence,
    dict,
    space,
    function,
    macro,
    loop
  };

  Value() = default;
  Value(Undefined undefined) : data_(std::move(undefined)) {}
  Value(None none) : data_(none) {}
  Value(bool flag) : data_(flag) {}
  Value(int number) : data_(Integer{number}) {}
  Value(Integer number) : data_(number) {}
  Value(double number) : data_(number) {}
  Value(const char* text) : Value(Text(text)) {}
  Value(Text text) : data_(share(std::move(text))) {}
  Value(Items items, Sequence::Kind kind = Sequence::Kind::list) {
    for (const Value& item : items) hold(item);
    data_ = share(Sequence{kind, std::move(items)});
  }
  Value(Dict dict);
  Value(Namespace space) : data_(space) {}
  Value(std::shared_ptr<const Macro> macro) : data_(std::move(macro)) {}
  Value(std::shared_ptr<const Function> function, const Value& receiver) : data_(std::move(function)) {
    hold(receiver);
  }
  Value(std::shared_ptr<Loop> loop, const Value& looped_over) : data_(std::move(loop)) { hold(looped_over); }

  Type type() const { return static_cast<Type>(data_.index()); }
  bool is(Type expected) const { return type() == expected; }
  bool is(Sequence::Kind kind) const { return is(Type::sequence) && sequence().kind == kind; }
  bool is_list_or_tuple() const { return is(Sequence::Kind::list) || is(Sequence::Kind::tuple); }
  bool is_whole() const { return is(Type::boolean) || is(Type::integer); }
  bool is_number() const { return is_whole() || is(Type::real); }

  // Each of these is an error for a value of another type.
  Integer integer() const {
    return is(Type::boolean) ? Integer{std::get<bool>(data_)} : get<Integer>("an integer");
  }
  double real() const { return is_whole() ? static_cast<double>(integer()) : get<double>("a number"); }
  const Text& text() const { return *get<std::shared_ptr<const Text>>("a string"); }
  const std::shared_ptr<const Sequence>& shared_sequence() const {
    return get<std::shared_ptr<const Sequence>>("a sequence");
  }
  const Sequence& sequence() const { return *shared_sequence(); }
  const Dict& dict() const { return *get<std::shared_ptr<const Dict>>("a dict"); }
  Dict& members() const { return *get<Namespace>("a namespace").members; }
  const Function& function() const { return *get<std::shared_ptr<const Function>>("a function"); }
  const Macro& macro() const { return *get<std::shared_ptr<const Macro>>("a macro"); }
  Loop& loop() const { return *get<std::shared_ptr<Loop>>("a loop"); }

  void require_defined() const {
    if (is(Type::undefined)) fail("{} is undefined", std::get<Undefined>(data_).what);
  }

  [[noreturn]] void fail_to_be(std::string_view expected) const {
    require_defined();
    fail("expected {}, but got a value of type {}", expected, type_name());
  }

  std::string_view type_name() const {
    constexpr std::array kTypes{"undefined", "none", "bool",      "int",      "float", "str",
                                "",          "dict", "namespace", "function", "macro", "loop"};
    constexpr std::array kSequences{"list",        "tuple",      "range",    "dict_keys",
                                    "dict_values", "dict_items", "generator"};
    return is(Type::sequence) ? kSequences[static_cast<std::size_t>(sequence().kind)] : kTypes[data_.index()];
  }

  /// Whether a number, a boolean or none came from the caller, so that its spelling does too.
  bool is_input() const { return is_input_; }
  Value as_input(this Value self, bool is_input = true) {
    self.is_input_ = is_input;
    return self;
  }

  /// Whether a string is Jinja's Markup, which `safe` makes: it HTML-escapes any string that is added to it.
  bool is_safe() const { return is_safe_; }
  Value as_safe(this Value self, bool is_safe = true) {
    self.is_safe_ = is_safe;
    return self;
  }

 private:
  template <class T>
  const T& get(std::string_view expected) const {
    if (!std::holds_alternative<T>(data_)) fail_to_be(expected);
    return std::get<T>(data_);
  }

  /// Bounds the recursion of everything that walks a value, its destructor too.
  void hold(const Value& part) {
    require(part.nesting_ < kMaxNesting, "a value is nested more than {} levels deep", kMaxNesting);
    nesting_ = (std::max)(nesting_, part.nesting_ + 1);
  }

  std::variant<Undefined, None, bool, Integer, double, std::shared_ptr<const Text>,
               std::shared_ptr<const Sequence>, std::shared_ptr<const Dict>, Namespace,
               std::shared_ptr<const Function>, std::shared_ptr<const Macro>, std::shared_ptr<Loop>>
      data_;
  int nesting_ = 0;
  bool is_input_ = false;
  bool is_safe_ = false;
};

using Type = Value::Type;

/// A global function, or a method of `receiver`.
struct Function {
  std::string name;
  Value receiver;
};

inline Value function_value(std::string_view name, const Value& receiver = {}) {
  return {share(Function{std::string(name), receiver}), receiver};
}

/// Keeps its keys in the order in which they were first set.
class Dict {
 public:
  struct Entry {
    Value key;
    Value value;
  };

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  std::size_t size() const { return entries_.size(); }

  /// Null if there is no such key.
  const Value* find(const Value& key) const { return find_name(identity_of(key)); }
  const Value* find_name(std::string_view name) const {
    const auto found = places_.find(name);
    return found == places_.end() ? nullptr : &entries_[found->second].value;
  }

  void set(const Value& key, Value value) {
    const auto [place, is_new] = places_.try_emplace(identity_of(key), entries_.size());
    if (is_new) entries_.push_back({key, {}});
    entries_[place->second].value = std::move(value);
  }

 private:
  /// The same for keys that Python finds equal, such as 1, 1.0 and True. That of a string is its bytes; all
  /// others start with a byte that UTF-8 lacks.
  static CountedString identity_of(const Value& key) {
    count_step();
    if (key.is(Type::string)) return CountedString(key.text().view());
    CountedString identity = "\xFF";
    if (key.is_whole()) return identity += std::format("{}", key.integer());
    if (key.is(Type::real)) {
      const double number = key.real() + 0.0;  // which makes a negative zero positive
      return identity +=
             std::trunc(number) == number ? std::format("{:.0f}", number) : std::format("{}", number);
    }
    if (key.is(Type::none) || key.is(Type::undefined)) return identity += key.type_name();
    require(key.is(Sequence::Kind::tuple), "a {} cannot be a key", key.type_name());
    for (const Value& item : key.sequence().items) (identity += '\xFE') += identity_of(item);
    return identity += '\xFD';
  }

  CountedVector<Entry> entries_;
  CountedMap<CountedString, std::size_t> places_;
};

inline Value::Value(Dict dict) {
  for (const auto& [key, value] : dict) {
    hold(key);
    hold(value);
  }
  data_ = share(std::move(dict));
}

inline bool is_true(const Value& value) {
  if (value.is_number()) return value.real() != 0;
  if (value.is(Type::string)) return !value.text().empty();
  if (value.is(Type::dict)) return value.dict().size() > 0;
  if (value.is(Type::sequence)) return value.is(Sequence::Kind::generator) || !value.sequence().items.empty();
  return !value.is(Type::undefined) && !value.is(Type::none);
}

inline Value count_value(std::size_t count) { return static_cast<Integer>(count); }

}  // namespace gyre::detail::jinja
