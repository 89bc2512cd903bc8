#pragma once

#include <string>
#include <vector>

#include "convert.h"
#include "pointmill/build.h"
#include "pointmill/label_files.h"

namespace pointmill::python {

/// A call's keyword arguments, which are the command line's flags. None leaves a default.
class Keywords {
 public:
  /// The dict must outlive what is taken from it.
  explicit Keywords(nb::dict given) : given_(std::move(given)) {}

  /// Calls `read` with the value, if there is one. What that throws gets the keyword's name.
  void read(const std::string& name, const std::function<void(nb::handle)>& read);

  template <typename T>
  void take(const std::string& name, T& target) {
    read(name, [&](nb::handle value) { from_python(value, target); });
  }

  template <typename T>
  void parse(const std::string& name, T& target, T (*parser)(std::string_view)) {
    read(name, [&](nb::handle value) { target = parser(text_from(nb::str(value))); });
  }

  template <typename Target, typename Number>
  void take(const std::string& name, Target& target, Number lowest, Number highest) {
    read(name, [&](nb::handle value) {
      using Wide = std::conditional_t<std::is_integral_v<Number>, std::int64_t, double>;
      const Wide number = value_from<Wide>(value);
      check_range(static_cast<double>(number), lowest, highest);
      target = static_cast<Number>(number);
    });
  }

  void take(EngineOptions& options);
  void take(ReadOptions& options);
  void take(FrameOptions& options);
  void take(LabelOptions& options);
  void take(WriteOptions& options);
  void take(Budget& budget);
  void take(std::vector<Pin>& pins);
  /// `files` names the keyword for the files, and `prefix` starts those that go with them.
  void take_data(const std::string& files, const std::string& prefix, CalibrationData& data);
  void take_progress(std::function<void(double)>& progress);

  /// Raises TypeError for one that nothing has asked for.
  void finish() const;

 private:
  static void check_range(double number, double lowest, double highest);

  nb::dict given_;
  std::vector<std::string> known_;
};

}  // namespace pointmill::python
