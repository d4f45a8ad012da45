#include "io/lists.h"

#include "io/training_log.h"
#include "io/window_file.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

TEST(ImageList, ReadsTheSameHoweverItIsTyped) {
  const ScratchFolder folder;
  for (const char* text : {"my 1.jpg 2.5 -3\n", "\xef\xbb\xbfmy 1.jpg\t2.5\t-3 \r\n\r\n",
                           "# note\n\"my 1.jpg\",\"2.5\",-3,,\n,,", "  my 1.jpg ; 2.5 ; -3e0\r",
                           "my 1.jpg\u00a0+2.5   -3"}) {
    const std::vector<ListedImage> images = ReadImageList(folder.Write("list", text));
    ASSERT_EQ(images.size(), 1) << text;
    EXPECT_EQ(images[0].name, "my 1.jpg");
    EXPECT_EQ(images[0].labels, std::vector<double>({2.5, -3}));
  }
}

TEST(ImageList, NamesTheLineThatItCannotRead) {
  const auto error = [](const char* text) {
    return ErrorOf([&] { ParseImageList(text, "list"); });
  };
  EXPECT_TRUE(Contains(error("a 1\n\nb cat"), "list:3: the line ends in \"cat\""));
  EXPECT_TRUE(Contains(error("a.jpg"), "list:1: the line ends in \"a.jpg\""));
  EXPECT_TRUE(Contains(error("a nan"), "a label must be a number"));
  EXPECT_TRUE(Contains(error("a 2,9"), "list:1: the line mixes separators"));
  EXPECT_TRUE(Contains(error("a 1\nb 1 2"), "list:2: the line has 2 labels, but line 1 has 1"));
  EXPECT_TRUE(Contains(error("\n"), "list: the list is empty"));
}

TEST(ImageList, FindsFilesUnderTheRootOrBesideTheList) {
  const ScratchFolder folder;
  const std::string image = folder.Write("root/sub/a.png", ""), list = folder.Path("list");
  EXPECT_EQ(FindListed(folder.Path("root"), "sub/a.png", ""), image);
  EXPECT_EQ(FindListed("root/", "sub\\a.png", list), image);
  EXPECT_EQ(FindListed("", image, list), image);
}

TEST(WindowFile, NamesTheLineThatItCannotRead) {
  const auto error = [](const char* rest) {
    return ErrorOf(
        [&] { WindowFile::Parse(std::string("# 0\na b.jpg\n3\n9 9\n1\n") + rest, "file"); });
  };
  EXPECT_EQ(error("1 0.5 0 0 3 3"), "no error");
  EXPECT_TRUE(Contains(error("1 0.5 0 0 3"), "file:6: expected a window"));
  EXPECT_TRUE(Contains(error("1 0.5 4 0 3 3"), "file:6: the window is empty"));
  EXPECT_TRUE(Contains(error(""), "file: is cut short"));
}

TEST(TrainingLog, ReadsOldAndResumedRuns) {
  const std::vector<Curve> curves = ParseTrainingLog(R"(
I0203 1.0 7 solver.cpp:87] Iteration 0, Testing net
I0203 1.0 7 solver.cpp:114] Test score #0: 0.25
I0203 1.0 7 solver.cpp:84] Iteration 10, loss = 3
I0203 1.0 7 solver.cpp:84] Iteration 20, loss = 2
I0203 1.0 7 solver.cpp:84] Iteration 30, loss = 1
Iteration 20 (5 iter/s, 2s/10 iters), loss = 2.5
Iteration 20, lr = 1e-05
Iteration 40, loss = -nan)");
  ASSERT_EQ(curves.size(), 3);
  EXPECT_EQ(curves[0].points, (std::map<int, double>{{0, 0.25}}));
  EXPECT_EQ(curves[1].points, (std::map<int, double>{{10, 3}, {20, 2.5}}));
  EXPECT_EQ(curves[2].kind, Curve::Kind::kRate);
}

}  // namespace
}  // namespace crema::testing
