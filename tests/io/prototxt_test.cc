#include "io/proto/definitions.h"
#include "tests/support/expect.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

const std::string kCleanNet = "name: \"tiny\"\nlayer {\n  name: \"relu\"\n  type: \"ReLU\"\n}\n";

std::string Replaced(const std::string& text, char old, const std::string& replacement) {
  std::string result;
  for (const char c : text) result += c == old ? replacement : std::string(1, c);
  return result;
}

// ASCII text as UTF-16 or UTF-32.
std::string Widened(const std::string& text, int width, bool big_endian) {
  std::string bytes(text.size() * width, '\0');
  for (size_t i = 0; i < text.size(); ++i)
    bytes[i * width + (big_endian ? width - 1 : 0)] = text[i];
  return bytes;
}

std::string ParseError(const std::string& text) {
  return ErrorOf([&] { NetDefinition::Parse(text); });
}

TEST(Prototxt, ReadsTheSameHoweverItWasSaved) {
  const std::string windows = Replaced(kCleanNet, '\n', "\r\n");
  const std::pair<const char*, std::string> files[] = {
      {"crlf", windows},
      {"cr", Replaced(kCleanNet, '\n', " # note\r")},
      {"utf8_bom", "\xef\xbb\xbf" + kCleanNet},
      {"utf16le_bom", "\xff\xfe" + Widened(windows, 2, false)},
      {"utf16be_bom", "\xfe\xff" + Widened(windows, 2, true)},
      {"utf32le_bom", std::string("\xff\xfe\0\0", 4) + Widened(kCleanNet, 4, false)},
      {"dos_end", windows + "\x1a"},
      {"no_break_spaces", Replaced(kCleanNet, ' ', "\u00a0")},
      {"latin1_comments", Replaced(kCleanNet, '\n',
                                   " # Gr\xf6\xdf"
                                   "e, it's \"big\n")},
      {"single_quotes", Replaced(kCleanNet, '"', "'")}};
  const ScratchFolder folder;
  const std::string want = NetDefinition::Parse(kCleanNet).message.SerializeAsString();
  for (const auto& [name, bytes] : files) {
    const NetDefinition net = NetDefinition::Read(folder.Write(name, bytes));
    EXPECT_EQ(net.message.SerializeAsString(), want) << name;
    EXPECT_EQ(net.origin.Where("type"), folder.Path(name) + ":4");
  }
}

TEST(Prototxt, KeepsOddCharactersInsideStrings) {
  const NetDefinition net = NetDefinition::Parse("name: 'a\\'\u00a0é#' layer {}");
  EXPECT_EQ(net.message.name(), "a'\u00a0é#");
}

TEST(Prototxt, NamesTheLineAndLayerOfASyntaxError) {
  const std::string start = "layer { name: 'fine' }\nlayer { name: 'conv'\n";
  EXPECT_EQ(ParseError(start + "convolution_param { num_ouptut\n: 4 } }"),
            "net:3: layer \"conv\": ConvolutionParameter has no field \"num_ouptut\"; "
            "did you mean \"num_output\"?");
  EXPECT_EQ(ParseError(start + "pooling_param { pool: MEAN\n} }"),
            "net:3: layer \"conv\": \"MEAN\" is not a value of pool");
  EXPECT_TRUE(
      Contains(ParseError(start + "convolution_param { pad: -1 } }"), "net:3: layer \"conv\": "));
  EXPECT_TRUE(Contains(ParseError(start + "type: 'a' type: 'b' }"), "net:3: layer \"conv\": "));
  EXPECT_TRUE(Contains(ParseError(start + "type: 'a'"), "net:3: layer \"conv\": "));
  EXPECT_TRUE(
      Contains(ParseError(start + "type: “ReLU” }"), "net:3: a character that is not ASCII"));
  EXPECT_TRUE(Contains(ParseError(start + "}\nnane: 'x'"), "net:4: NetParameter has no field"));
}

TEST(Prototxt, RefusesWhatIsNoNet) {
  const ScratchFolder folder;
  const auto error = [](const std::string& path) {
    return ErrorOf([&] { NetDefinition::Read(path); });
  };
  EXPECT_TRUE(Contains(error(folder.Path("absent")), "absent: cannot open"));
  EXPECT_TRUE(Contains(error(folder.Path("")), "is a folder"));
  EXPECT_TRUE(Contains(error(folder.Write("empty", "")), "empty: the net has no layers"));
  EXPECT_TRUE(Contains(error(folder.Write("weights", {"\n\3abc\0", 6})), "is a binary file"));
  EXPECT_TRUE(Contains(error(folder.Write("wide", Widened(kCleanNet, 2, false))),
                       "UTF-16 with no byte-order mark"));
  EXPECT_TRUE(Contains(error(folder.Write("odd", "\xff\xfe" + Widened(kCleanNet, 2, false) + "a")),
                       "a character that is not ASCII"));
}

TEST(Prototxt, TurnsTheOlderInputFieldsIntoALayer) {
  const std::string layer =
      "layer { name: 'input' type: 'Input' top: ['a', 'b'] input_param { "
      "shape { dim: [1, 2, 3, 4] } shape { dim: [5, 6, 7, 8] } } }";
  for (const char* shapes :
       {"input_dim: [1, 2, 3, 4, 5, 6, 7, 8]",
        "input_shape { dim: [1, 2, 3, 4] } input_shape { dim: [5, 6, 7, 8] }"}) {
    EXPECT_EQ(
        NetDefinition::Parse(Text("input: ['a', 'b'] ", shapes, kCleanNet)).message.DebugString(),
        NetDefinition::Parse(layer + kCleanNet).message.DebugString());
  }
  EXPECT_TRUE(Contains(ParseError("input: 'a' input_dim: 1"), "net:1: input needs"));
}

}  // namespace
}  // namespace crema::testing
