#include "tools/detection/box_drawing.h"

#include <cctype>
#include <cmath>

namespace crema::tools {
namespace {

using Colour = std::array<uint8_t, 3>;

// Glyphs of three by five dots. Each octal digit is a row, from the top.
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.";
constexpr std::array<int, kLetters.size()> kGlyphs = {
    025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227, 011152,
    055655, 044447, 057755, 065555, 025552, 065644, 025573, 065655, 034216, 072222,
    055557, 055552, 055775, 055255, 055222, 071247, 075557, 026227, 071747, 071317,
    055711, 074717, 074757, 071122, 075757, 075717, 000002};

// Returns a colour that is light enough for black letters. Each class turns the hue by the golden
// angle, so that neighbouring classes look different.
Colour ColourOf(int label) {
  Colour colour;
  for (int c = 0; c < 3; ++c)
    colour[c] = static_cast<uint8_t>(165 + 90 * std::cos(2.39996 * label + 2.0944 * c));
  return colour;
}

void Fill(Bitmap& image, int64_t left, int64_t top, int64_t width, int64_t height,
          const Colour& colour) {
  for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + height, image.height); ++y) {
    for (int64_t x = std::max<int64_t>(left, 0); x < std::min(left + width, image.width); ++x)
      std::ranges::copy(colour, image.row(y) + 3 * x);
  }
}

}  // namespace

void DrawBox(Bitmap& image, const Box& box, int label, const std::string& caption) {
  const Colour colour = ColourOf(label);
  const int64_t dot = 1 + std::min(image.height, image.width) / 250;
  const int64_t left = std::lround(box.left), top = std::lround(box.top),
                width = std::lround(box.right) - left, height = std::lround(box.bottom) - top;
  for (const int64_t y : {top, top + height - dot}) Fill(image, left, y, width, dot, colour);
  for (const int64_t x : {left, left + width - dot}) Fill(image, x, top, dot, height, colour);

  // The caption goes just above the box, or as near to that as fits inside the image.
  const int64_t length = (4 * std::ssize(caption) + 1) * dot;
  int64_t x = std::max<int64_t>(0, std::min(left, image.width - length));
  const int64_t y = std::max<int64_t>(0, top - 7 * dot);
  Fill(image, x, y, length, 7 * dot, colour);
  for (const unsigned char letter : caption) {
    const size_t index = kLetters.find(static_cast<char>(std::toupper(letter)));
    for (int i = 0; i < 15 && index != kLetters.npos; ++i) {
      if (kGlyphs[index] >> (14 - i) & 1)
        Fill(image, x + (1 + i % 3) * dot, y + (1 + i / 3) * dot, dot, dot, {0, 0, 0});
    }
    x += 4 * dot;
  }
}

}  // namespace crema::tools
