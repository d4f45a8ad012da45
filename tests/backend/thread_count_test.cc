#include "backend/cpu/thread_count.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <climits>
#include <fstream>

namespace crema::cpu {
namespace {

TEST(ThreadCount, ReadsTheQuotaOfEitherVersionOfControlGroups) {
  const std::filesystem::path group = testing::TempDir() + "quota" + std::to_string(getpid());
  std::filesystem::create_directories(group / "cpu");
  EXPECT_EQ(QuotaOf(group), INT_MAX);
  std::ofstream(group / "cpu/cpu.cfs_period_us") << "100000\n";
  for (const auto& [quota, cpus] : {std::pair{"-1\n", INT_MAX}, {"50000\n", 1}}) {
    std::ofstream(group / "cpu/cpu.cfs_quota_us") << quota;
    EXPECT_EQ(QuotaOf(group), cpus);
  }
  std::filesystem::remove_all(group / "cpu");
  for (const auto& [quota, cpus] : {std::pair{"max 100000\n", INT_MAX}, {"250000 100000\n", 3}}) {
    std::ofstream(group / "cpu.max") << quota;
    EXPECT_EQ(QuotaOf(group), cpus);
  }
  std::filesystem::remove_all(group);
}

}  // namespace
}  // namespace crema::cpu
