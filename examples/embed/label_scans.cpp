// Labels each scan on a thread of its own, with one engine.
// Usage: label_scans MODEL SCAN OUTPUT [SCAN OUTPUT...]

#include <pointmill/label_files.h>

#include <future>
#include <iostream>
#include <vector>

int main(int count, char** words) try {
  if (count < 4 || count % 2 != 0) return 2;
  const auto engine = pointmill::Engine::load(words[1]);
  const auto recipe = pointmill::Recipe::default_for(engine);

  const auto label = [&](const char* input, const char* output) {
    const auto scan = pointmill::Scan::read(input);
    const pointmill::Labels labels = pointmill::label_scan(engine, recipe, scan);
    std::vector<std::string> warnings = pointmill::write_labels(output, scan, recipe, labels);
    warnings.insert(warnings.begin(), labels.warnings.begin(), labels.warnings.end());
    return warnings;
  };
  std::vector<std::future<std::vector<std::string>>> jobs;
  for (int word = 2; word < count; word += 2) {
    jobs.push_back(std::async(std::launch::async, label, words[word], words[word + 1]));
  }
  for (auto& job : jobs) {
    for (const std::string& warning : job.get()) std::cerr << "warning: " << warning << '\n';
  }
} catch (const pointmill::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
