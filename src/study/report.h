#pragma once

#include <string>

#include "study/document.h"
#include "study/findings.h"

namespace pointmill::studies {

Document compose(const Findings& findings);
std::string to_json(const Findings& findings);

// The sections that `compose` joins.
void add_results(const Findings& findings, std::vector<Block>& blocks);
void add_sensitivity(const Findings& findings, std::vector<Block>& blocks);
void add_inactive_layers(const Findings& findings, std::vector<Block>& blocks);

/// How the figures were made, a paragraph for each topic.
std::vector<std::string> method_of(const Findings& findings);

/// For the harm of rows or of layers, with the budget's line. It has no lines yet.
Chart harm_chart(const Findings& findings, std::string_view of_what);

}  // namespace pointmill::studies
