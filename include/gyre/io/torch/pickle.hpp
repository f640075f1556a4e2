#pragma once

#include <cstdint>
#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/byte_source.hpp"

namespace gyre::detail {

/// A Python value as inert data. Values may share items, and may contain themselves.
struct Pickled {
  enum class Kind { none, boolean, integer, real, string, opaque, list, dict, global, call, persistent };
  using Items = std::vector<Pickled*>;

  Kind kind = Kind::none;
  bool searched = false;       // so that a search passes a shared value once
  std::int64_t integer = 0;    // a boolean's too, and a real's bits
  std::string_view text = {};  // a string; the name, without its module, of a global or of what a call calls
  Pickled::Items items = {};   // of a list, tuple or set; a dict's keys and values in turn
  const Pickled* arguments = nullptr;  // of a call; a persistent id
  const Pickled* state = nullptr;      // what an object's attributes would be set from
};

/// Reads a pickle of protocol 2 to 5. It records calls and never makes them.
class Pickle {
 public:
  explicit Pickle(std::string bytes) : bytes_(std::move(bytes)), fields_(bytes_) {
    require(bytes_.starts_with('\x80'), "its pickle is not of protocol 2 or later");
    while (true) {
      const char opcode = fields_.bytes(1).front();
      if (opcode == '.') break;  // STOP
      const bool known =
          read_scalar(opcode) || read_container(opcode) || read_object(opcode) || read_bookkeeping(opcode);
      require(known, "its pickle has the unknown opcode {}", int{static_cast<unsigned char>(opcode)});
    }
    root_ = pop();
  }
  Pickle(const Pickle&) = delete;  // values point into it
  Pickle& operator=(const Pickle&) = delete;

  [[nodiscard]] const Pickled& root() const { return *root_; }

 private:
  using Kind = Pickled::Kind;

  bool read_scalar(char opcode) {
    switch (opcode) {
      case 'N':  // NONE
        return push({});
      case '\x88':  // NEWTRUE
      case '\x89':  // NEWFALSE
        return push({.kind = Kind::boolean, .integer = opcode == '\x88' ? 1 : 0});
      case 'K':  // BININT1
      case 'M':  // BININT2
        return push({.kind = Kind::integer, .integer = fields_.size(opcode == 'K' ? 1 : 2)});
      case 'J':  // BININT
        return push_signed(4);
      case '\x8a':  // LONG1
      case '\x8b':  // LONG4
        return push_signed(fields_.number(opcode == '\x8a' ? 1 : 4));
      case 'G': {  // BINFLOAT, big-endian
        std::uint64_t bits = 0;
        for (int byte = 0; byte < 8; ++byte) bits = bits << 8U | fields_.number(1);
        return push({.kind = Kind::real, .integer = static_cast<std::int64_t>(bits)});
      }
      case '\x8c':  // SHORT_BINUNICODE
        return push_text(Kind::string, 1);
      case 'X':  // BINUNICODE
        return push_text(Kind::string, 4);
      case 'C':  // SHORT_BINBYTES
        return push_text(Kind::opaque, 1);
      case 'B':  // BINBYTES
        return push_text(Kind::opaque, 4);
      case '\x96':  // BYTEARRAY8
        return push_text(Kind::opaque, 8);
      default:
        return false;
    }
  }

  bool read_container(char opcode) {
    switch (opcode) {
      case '}':  // EMPTY_DICT
        return push({.kind = Kind::dict});
      case ']':     // EMPTY_LIST
      case ')':     // EMPTY_TUPLE
      case '\x8f':  // EMPTY_SET
        return push({.kind = Kind::list});
      case '\x85':  // TUPLE1
      case '\x86':  // TUPLE2
      case '\x87':  // TUPLE3
        return push({.kind = Kind::list, .items = pop_items(static_cast<std::size_t>(opcode - '\x84'))});
      case 't':     // TUPLE
      case '\x91':  // FROZENSET
        return push({.kind = Kind::list, .items = pop_to_mark()});
      case 'a':  // APPEND
        return extend(Kind::list, pop_items(1));
      case 'e':     // APPENDS
      case '\x90':  // ADDITEMS
        return extend(Kind::list, pop_to_mark());
      case 's':  // SETITEM
        return extend(Kind::dict, pop_items(2));
      case 'u':  // SETITEMS
        return extend(Kind::dict, pop_to_mark());
      default:
        return false;
    }
  }

  bool read_object(char opcode) {
    switch (opcode) {
      case 'c':  // GLOBAL: the module, then the name
        fields_.line();
        return push({.kind = Kind::global, .text = fields_.line()});
      case '\x93':  // STACK_GLOBAL
        return push({.kind = Kind::global, .text = pop_items(2)[1]->text});
      case 'R':       // REDUCE
      case '\x81':    // NEWOBJ
      case '\x92': {  // NEWOBJ_EX, with keyword arguments
        const auto call = pop_items(opcode == '\x92' ? 3 : 2);
        return push({.kind = Kind::call, .text = call[0]->text, .arguments = call[1]});
      }
      case 'b': {  // BUILD
        const Pickled* state = pop();
        top()->state = state;
        return true;
      }
      case 'Q':  // BINPERSID
        return push({.kind = Kind::persistent, .arguments = pop()});
      default:
        return false;
    }
  }

  bool read_bookkeeping(char opcode) {
    switch (opcode) {
      case '\x80':  // PROTO
      case '\x95':  // FRAME
        fields_.bytes(opcode == '\x80' ? 1 : 8);
        return true;
      case '(':  // MARK
        require_below_limit(marks_.size());
        marks_.push_back(std::ssize(stack_));
        return true;
      case '0':  // POP
        pop();
        return true;
      case '1':  // POP_MARK
        pop_to_mark();
        return true;
      case 'q':  // BINPUT
      case 'r':  // LONG_BINPUT
        return memoize(fields_.number(opcode == 'q' ? 1 : 4));
      case '\x94':  // MEMOIZE
        return memoize(memo_.size());
      case 'h':    // BINGET
      case 'j': {  // LONG_BINGET
        const std::uint64_t slot = fields_.number(opcode == 'h' ? 1 : 4);
        expect(slot < memo_.size() && memo_[slot] != nullptr);
        return push_again(memo_[slot]);
      }
      default:
        return false;
    }
  }

  static void expect(bool condition) { require(condition, "its pickle is damaged{}", kFetchAgain); }

  static void require_below_limit(std::uint64_t count) {
    require(count < kMaxPickleValues,
            "its pickle has more values than the limit, {}; save the model's state dict alone",
            kMaxPickleValues);
  }

  bool push(Pickled&& value) { return push_again(&values_.emplace_front(std::move(value))); }

  bool push_again(Pickled* value) {
    require_below_limit(pushed_++);
    stack_.push_back(value);
    return true;
  }

  bool push_text(Kind kind, std::uint64_t length_width) {
    return push({.kind = kind, .text = fields_.bytes(fields_.number(length_width))});
  }

  bool push_signed(std::uint64_t width) {
    const std::uint64_t bits = fields_.number(width);
    if (width > 8) return push({.kind = Kind::opaque});
    const std::uint64_t sign = width == 0 ? 0 : std::uint64_t{1} << (8 * width - 1);
    return push({.kind = Kind::integer, .integer = static_cast<std::int64_t>((bits ^ sign) - sign)});
  }

  /// An object that is given items is taken for the container that it derives from, as OrderedDict does.
  bool extend(Kind kind, const Pickled::Items& items) {
    Pickled& container = *top();
    if (container.kind == Kind::call) container.kind = kind;
    expect(container.kind == kind && (kind == Kind::list || items.size() % 2 == 0));
    container.items.append_range(items);
    return true;
  }

  bool memoize(std::uint64_t slot) {
    require_below_limit(slot);
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = top();
    return true;
  }

  Pickled* top() {
    expect(!stack_.empty());
    return stack_.back();
  }

  Pickled* pop() {
    Pickled* value = top();
    stack_.pop_back();
    return value;
  }

  Pickled::Items pop_items(std::size_t count) {
    expect(count <= stack_.size());
    Pickled::Items items(stack_.end() - static_cast<Index>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Pickled::Items pop_to_mark() {
    expect(!marks_.empty() && marks_.back() <= std::ssize(stack_));
    const std::size_t count = stack_.size() - to_size(marks_.back());
    marks_.pop_back();
    return pop_items(count);
  }

  std::string bytes_;
  FieldReader fields_;
  std::forward_list<Pickled> values_;
  Pickled::Items stack_;
  Pickled::Items memo_;
  std::vector<Index> marks_;  // heights of the stack
  std::size_t pushed_ = 0;    // values, new or from the memo
  const Pickled* root_ = nullptr;
};

}  // namespace gyre::detail
