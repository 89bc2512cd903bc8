#pragma once

// Every reader of users' bytes, with what is done with its result. libFuzzer drives them, and the
// tests replay what it found. See CONTRIBUTING.md.

#include <filesystem>
#include <string_view>

namespace pointmill::test {

/// Gives `bytes` to the reader of that name, through a file in `scratch`. It returns if they are
/// taken, or refused with an Error. Any other way out is a fault.
void feed_reader(std::string_view name, std::string_view bytes,
                 const std::filesystem::path& scratch);

}  // namespace pointmill::test
