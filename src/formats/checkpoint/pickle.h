#pragma once

// Reads Python's pickle format as data. Nothing is imported or called: a call is only recorded.

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace pointmill::pickle {

/// It points into the file's bytes, and at other objects of its Heap.
struct Object {
  enum class Kind {
    other,       ///< None, or a huge integer.
    real,        ///< `text` has its 8 bytes, the highest first.
    integer,     ///< Or a bool.
    text,        ///< Or bytes.
    sequence,    ///< `items`
    dictionary,  ///< `entries`
    global,      ///< `text` in `module`.
    call,        ///< `items` are what would be called, and its arguments.
    persistent,  ///< The one of `items` names something outside the pickle.
  };
  Kind kind = Kind::other;
  std::int64_t number = 0;
  std::string_view text;
  std::string_view module;
  std::vector<const Object*> items;
  std::vector<const Object*> entries;  ///< Keys and values in turn. A call may have them too.
  const Object* state = nullptr;       ///< An instance's attributes.
};

using Heap = std::deque<Object>;

/// Takes one pickle from the front of `bytes`.
const Object& read(std::string_view& bytes, Heap& heap);

}  // namespace pointmill::pickle
