#include "io/lists.h"

#include "core/check.h"
#include "io/class_names.h"
#include "io/formats/training_log.h"
#include "io/formats/window_file.h"
#include "io/image_list.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

TEST(ImageList, ReadsTheSameHoweverItIsTyped) {
  const ScratchFolder folder;
  for (const char* text : {"my 1.jpg 2.5 -3\n", "\xef\xbb\xbfmy 1.jpg\t2.5\t-3 \r\n\r\n",
                           "# note\n\"my 1.jpg\",\"2.5\",-3,,\n,,", "  my 1.jpg ; 2.5 ; -3e0\r",
                           "my 1.jpg\u00a0+2.5   -3"}) {
    const std::vector<ListedImage> images = ReadImageList(folder.Write("list", text), "");
    ASSERT_EQ(images.size(), 1) << text;
    EXPECT_EQ(images[0].name, "my 1.jpg");
    EXPECT_EQ(images[0].labels, std::vector<double>({2.5, -3}));
  }
}

TEST(ImageList, AFileThatExistsDecidesHowALineIsRead) {
  const ScratchFolder folder;
  for (const char* name : {"a.png", "#/1.png", "#2.png", "scan 1", "scan 2", "x,1", " b.png",
                           "c.png ", "d\u00a0e.png", "\"f\"", "g;"})
    folder.Write(Text("root/", name), "");
  const auto read = [&](const char* text) {
    std::string entries;
    for (const ListedImage& image :
         ReadImageList(folder.Write("list", text), folder.Path("root"))) {
      entries += '<' + image.name + '>';
      for (const double label : image.labels) entries += Text(label, ' ');
    }
    return entries;
  };
  EXPECT_EQ(read("# 0\n#/1.png 1\n#a.png 5\n#2.png 2\n"), "<#/1.png>1 <#2.png>2 ");
  EXPECT_EQ(read("a.png\nscan 1\n#2.png\n# note\nnot here.png\n"),
            "<a.png>0 <scan 1>0 <#2.png>0 <not here.png>0 ");
  EXPECT_EQ(read("scan 1\nscan 2\n"), "<scan 1>0 <scan 2>0 ");
  EXPECT_EQ(read("scan 1 7\na.png 3\nscan 2 8\nx,1 9\n"), "<scan 1>7 <a.png>3 <scan 2>8 <x,1>9 ");
  EXPECT_EQ(read("a.png 1 7\nscan 2 8 9\n"), "<a.png>1 7 <scan 2>8 9 ");
  EXPECT_EQ(read(" a.png  1\n b.png 2\nc.png  3\nd\u00a0e.png 4\n\"f\" 5\ng; 6"),
            "<a.png>1 < b.png>2 <c.png >3 <d\u00a0e.png>4 <\"f\">5 <g;>6 ");
}

TEST(ImageList, NamesTheLineThatItCannotRead) {
  const ScratchFolder folder;
  const auto error = [&](const char* text) {
    return ErrorOf([&] { ReadImageList(folder.Write("list", text), ""); });
  };
  EXPECT_TRUE(Contains(error("a 1\n\nb cat"), "list:3: the line ends in \"cat\""));
  EXPECT_TRUE(Contains(error("a 1\nb.jpg"), "list:2: the line has 0 labels, but line 1 has 1"));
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

TEST(ImageList, FindsANameThatIsSpelledOtherwise) {
  const ScratchFolder folder;
  const std::string composed = folder.Write("caf\u00e9", ""),
                    decomposed = folder.Write("the\u0301", ""), spaced = folder.Write("a b", ""),
                    latin1 = folder.Write("gr\xfcn", "");
  EXPECT_EQ(FindListed(folder.Path(""), "cafe\u0301", ""), composed);
  EXPECT_EQ(FindListed(folder.Path(""), "th\u00e9", ""), decomposed);
  EXPECT_EQ(FindListed(folder.Path(""), "a\u00a0b", ""), spaced);
  EXPECT_EQ(FindListed("", ReadImageList(folder.Write("list", "gr\xfcn 1"), "")[0].name,
                       folder.Path("list")),
            latin1);
}

TEST(FileList, ALineIsOneNameIfThatFileExists) {
  const ScratchFolder folder;
  const std::string a = folder.Write("a.h5", ""), b = folder.Write("b.h5", ""),
                    spaced = folder.Write("a.h5 copy", ""), hash = folder.Write("#c.h5", "");
  EXPECT_EQ(ReadFileList(folder.Write(
                "list", "a.h5\tb.h5 #c.h5\n# a.h5\n#b.h5\na.h5 copy\n#c.h5\nnot here")),
            std::vector<std::string>({a, b, hash, spaced, hash, "not here"}));
}

TEST(ClassNames, TheCountOfClassesTellsAHashFromAComment) {
  const ScratchFolder folder;
  const std::string path = folder.Write("names", "!\n#\n$\n");
  EXPECT_EQ(ReadClassNames(path, 3), std::vector<std::string>({"!", "#", "$"}));
  EXPECT_EQ(ReadClassNames(path, 2), std::vector<std::string>({"!", "$"}));
  EXPECT_TRUE(
      Contains(ErrorOf([&] { ReadClassNames(path, 4); }), "names 2 classes, but the net has 4"));
}

TEST(ClassNames, ReadBackAsTheyWereWritten) {
  const ScratchFolder folder;
  const std::vector<std::string> names = {"cat", "#", " ", "\"", "\"dog\"", " fox "};
  EXPECT_EQ(ReadClassNames(folder.Write("names", ClassNamesText(names)),
                           [](const std::string&) { return false; }),
            names);
}

TEST(WindowFile, APathMayBeginWithAHash) {
  const ScratchFolder folder;
  folder.Write("#a.jpg", "");
  EXPECT_EQ(WindowFile::Parse("# 0\n#note\n#a.jpg\n3 9 9\n0\n", "file", folder.Path("")).images,
            std::vector<std::string>({"#a.jpg"}));
}

TEST(WindowFile, NamesTheLineThatItCannotRead) {
  const auto error = [](const char* rest) {
    return ErrorOf(
        [&] { WindowFile::Parse(std::string("# 0\na b.jpg\n3\n9 9\n1\n") + rest, "file", ""); });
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

TEST(TrainingLog, KeepsEveryPointOfTheOutputAfterTheLoss) {
  const std::vector<Curve> curves = ParseTrainingLog(R"(
Iteration 0, loss = 2
    Train net output #0: loss = 2 (* 1 = 2 loss)
    Train net output #1: top1 = 0.25
Iteration 100, loss = 1
    Train net output #0: loss = 1 (* 1 = 1 loss)
    Train net output #1: top1 = 0.5)");
  ASSERT_EQ(curves.size(), 2);
  EXPECT_EQ(curves[1].points, (std::map<int, double>{{0, 0.25}, {100, 0.5}}));
}

}  // namespace
}  // namespace crema::testing
