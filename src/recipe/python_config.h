#pragma once

// The assignments of a Python file, read as data. Nothing in the file is run.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace pointmill {

struct PythonValue {
  enum class Kind {
    missing,
    computed,  ///< Only running the file would tell.
    none,
    boolean,
    number,
    text,
    list,  ///< Or a tuple.
    dict,
  };
  struct Entry;

  Kind kind = Kind::missing;
  double number = 0;  ///< Also of a boolean.
  std::string text;
  /// Shared, so that a name costs the same however much it stands for.
  std::shared_ptr<const std::vector<Entry>> entries;

  bool is_missing() const { return kind == Kind::missing; }
  /// Of a list or a dict. Other values have none.
  const std::vector<Entry>& items() const;
  /// Missing unless this is a dict with that key. What a computed value holds is computed.
  const PythonValue& operator[](std::string_view key) const;
};

struct PythonValue::Entry {
  std::string key;  ///< Empty in a list.
  PythonValue value;
};

/// A dict of the file's names. It follows literals, `dict(...)` and earlier names. A name that
/// anything else sets or changes is computed.
PythonValue parse_python_config(std::string_view text);

}  // namespace pointmill
