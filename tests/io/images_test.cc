#include "core/check.h"
#include "io/images/bitmap.h"
#include "tests/support/expect.h"

namespace crema::testing {
namespace {

using namespace std::string_literals;
using Pixels = std::vector<int>;

Bitmap ImageOf(int channels, int height, const Pixels& pixels) {
  Bitmap image(channels, height, std::ssize(pixels) / channels / height);
  std::ranges::copy(pixels, image.row(0));
  return image;
}

Pixels PixelsOf(const Bitmap& image) { return {image.row(0), image.row(image.height)}; }

std::string Le(int64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}

std::string Bmp(int width, int height, int bits, const std::string& palette,
                const std::string& rows) {
  return "BM" + Le(0, 8) + Le(54 + std::ssize(palette), 4) + Le(40, 4) + Le(width, 4) +
         Le(height, 4) + Le(1, 2) + Le(bits, 2) + Le(0, 8) + Le(0, 8) +
         Le(std::ssize(palette) / 4, 8) + palette + rows;
}

TEST(Images, PngKeepsEveryValueAndConvertsColours) {
  const Bitmap colour = ImageOf(3, 1, {255, 0, 0, 0, 0, 255});
  const std::string file = EncodeImage(colour, "png");
  EXPECT_EQ(PixelsOf(DecodeImage(file, Colours::kAsStored)), PixelsOf(colour));
  EXPECT_EQ(PixelsOf(DecodeImage(file, Colours::kGrey)), Pixels({29, 76}));
  EXPECT_EQ(PixelsOf(DecodeImage(EncodeImage(ImageOf(1, 1, {7}), "png"), Colours::kColour)),
            Pixels({7, 7, 7}));
  EXPECT_EQ(colour.Planes(), "\xff\0\0\0\0\xff"s);
}

TEST(Images, BmpRowsGoUpUnlessTheHeightIsNegative) {
  const std::string rows = "\1\2\3\0\4\5\6\0"s;
  EXPECT_EQ(PixelsOf(DecodeImage(Bmp(1, 2, 24, "", rows), Colours::kAsStored)),
            Pixels({4, 5, 6, 1, 2, 3}));
  EXPECT_EQ(PixelsOf(DecodeImage(Bmp(1, -2, 32, "", rows), Colours::kAsStored)),
            Pixels({1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(
      PixelsOf(DecodeImage(Bmp(3, 1, 1, "\5\5\5\0\7\7\7\0"s, "\xa0\0\0\0"s), Colours::kAsStored)),
      Pixels({7, 5, 7}));
}

// The expected values are OpenCV's.
TEST(Images, ResizesBetweenThePixelsCentres) {
  EXPECT_EQ(PixelsOf(ImageOf(1, 1, {0, 100}).Resized(1, 4)), Pixels({0, 25, 75, 100}));
  EXPECT_EQ(PixelsOf(ImageOf(1, 2, {0, 40, 80, 120, 8, 48, 88, 128}).Resized(1, 2)),
            Pixels({24, 104}));
}

TEST(Images, TurnsUprightByEveryOrientation) {
  const Pixels upright[] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                            {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                            {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  Pixels ramp(size_t{16} * 24);
  for (size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<int>(i / 2);
  const std::string plain = EncodeImage(ImageOf(1, 16, ramp), "jpg");
  for (int orientation = 1; orientation <= 8; ++orientation) {
    EXPECT_EQ(PixelsOf(ImageOf(1, 2, upright[0]).Oriented(orientation)), upright[orientation - 1]);
    const std::string exif = Text("\xff\xe1\0\x22"s, "Exif\0\0II*\0"s, Le(8, 4), Le(1, 2),
                                  Le(0x112, 2), Le(3, 2), Le(1, 4), Le(orientation, 8));
    EXPECT_EQ(PixelsOf(DecodeImage(std::string(plain).insert(2, exif), Colours::kGrey)),
              PixelsOf(DecodeImage(plain, Colours::kGrey).Oriented(orientation)));
  }
}

// A cv::Mat may have any number of channels, as a stack of optical flow does.
TEST(Images, PlanesSeparateAnyNumberOfChannels) {
  for (int channels = 1; channels <= 6; ++channels) {
    Bitmap image(channels, 1, 2);
    std::string want;
    for (int c = 0; c < channels; ++c) {
      for (int x = 0; x < 2; ++x)
        want += image.pixels[x * channels + c] = static_cast<char>(10 * c + x);
    }
    EXPECT_EQ(image.Planes(), want) << channels;
  }
}

TEST(Images, RefusesWhatIsDamagedOrTooLarge) {
  const auto error = [](const std::string& file) {
    return ErrorOf([&] { DecodeImage(file, Colours::kColour); });
  };
  Pixels noise(size_t{64} * 64);
  for (size_t i = 0; i < noise.size(); ++i) noise[i] = static_cast<int>(i * i * i % 251);
  for (const char* type : {"jpg", "png"}) {
    const std::string file = EncodeImage(ImageOf(1, 64, noise), type);
    for (const size_t size : {size_t{10}, size_t{100}, file.size() / 2})
      EXPECT_TRUE(Contains(error(file.substr(0, size)), "is a damaged")) << type << size;
  }
  EXPECT_TRUE(Contains(error(Bmp(100000, 100000, 24, "", "")), "cut short"));
  EXPECT_TRUE(Contains(error("GIF89a"), "is not a JPEG, PNG, BMP, TIFF"));
  EXPECT_TRUE(Contains(ErrorOf([] { Bitmap(3, 20000, 20000); }), "past the limit"));
}

}  // namespace
}  // namespace crema::testing
