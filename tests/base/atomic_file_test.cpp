#include "base/atomic_file.h"

#include <sys/stat.h>

#include <fstream>
#include <iterator>

#include "base/mapped_file.h"
#include "support/files.h"

namespace pointmill::test {
namespace {

namespace fs = std::filesystem;

TEST(AtomicFile, LeavesNoTraceWithoutACommit) {
  const ScratchFolder folder;
  std::ofstream(folder / "a") << "old";
  AtomicFile(folder / "a").write("new");
  EXPECT_EQ(MappedFile(folder / "a").bytes(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, WritesThroughALinkAndKeepsPermissions) {
  const ScratchFolder folder;
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  std::ofstream(folder / "a") << "old";
  fs::permissions(folder / "a", owner_only);
  fs::create_symlink("a", folder / "link");
  AtomicFile file(folder / "link");
  file.write("new");
  file.commit();
  EXPECT_EQ(MappedFile(folder / "a").bytes(), "new");
  EXPECT_EQ(fs::status(folder / "a").permissions(), owner_only);
}

TEST(AtomicFile, ReplacesOnlyPlainFiles) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { const AtomicFile file(folder / "pipe"); }, fails_with("name a file"));
  EXPECT_THAT([&] { const AtomicFile file(folder / "no/a"); }, fails_with("No such file"));
}

}  // namespace
}  // namespace pointmill::test
