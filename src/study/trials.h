#pragma once

#include <vector>

#include "study/subject.h"

namespace pointmill::studies {

/// A row that is yet to be measured.
struct Trial {
  Row row;
  Program program;        ///< Planned. Empty if the row is omitted.
  bool plannable = true;  ///< Else no engine has its format, and the program is a simulation.
};

/// Every row of the study, in order.
std::vector<Trial> make_trials(const Subject& subject);

}  // namespace pointmill::studies
