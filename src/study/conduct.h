#pragma once

#include "pointmill/study.h"
#include "precision/sample_files.h"
#include "study/subject.h"

namespace pointmill::studies {

/// Throws for options that no model or data can make right. The device is resolved.
void check_options(const StudyOptions& options);

/// Only what any runtime does to a model: constants and norms are folded.
Program unrewritten(const Program& imported);

/// Calibrates, searches and measures. `subject` has its programs and test data, and no plans yet.
Findings conduct(Subject subject, const SampleSets& sets, const StudyOptions& options);

}  // namespace pointmill::studies
