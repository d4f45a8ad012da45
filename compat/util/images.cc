#include <cctype>

#include "caffe/detail/image_io.hpp"
#include "compat/util/succeeds.h"
#include "io/files.h"
#include "io/images/bitmap.h"

namespace caffe::detail {
namespace {

crema::Colours CremasColours(Image::Colours colours) {
  return colours == Image::kAsStored ? crema::Colours::kAsStored
         : colours == Image::kGrey   ? crema::Colours::kGrey
                                     : crema::Colours::kColour;
}

Image ImageOf(crema::Bitmap bitmap) {
  return {static_cast<int>(bitmap.channels), static_cast<int>(bitmap.height),
          static_cast<int>(bitmap.width), std::move(bitmap.pixels)};
}

crema::Bitmap BitmapOf(const Image& image) {
  crema::Bitmap bitmap(image.channels, image.height, image.width);
  bitmap.pixels = image.pixels;
  return bitmap;
}

// Returns the lower-case extension, such as "jpg" for "JPEG", ".jpg" or "photo.jpg".
string TypeOf(const string& name) {
  string type = name.substr(name.rfind('.') + 1);
  for (char& letter : type) letter = static_cast<char>(std::tolower(letter));
  return type == "jpeg" ? "jpg" : type;
}

}  // namespace

Image Image::Decode(const string& bytes, Colours colours) {
  return ImageOf(crema::DecodeImage(bytes, CremasColours(colours)));
}

Image Image::Read(const string& file, int height, int width, Colours colours) {
  Image image{};
  Succeeds([&] {
    crema::Bitmap bitmap = crema::ReadImage(file, CremasColours(colours));
    image = ImageOf(height > 0 && width > 0 ? bitmap.Resized(height, width) : std::move(bitmap));
  });
  return image;
}

string Image::Encode(const string& type) const {
  const string usual = TypeOf(type);
  crema::Require(usual == "jpg" || usual == "png", "an image can be encoded as jpg or png, not ",
                 crema::Quoted(type));
  return crema::EncodeImage(BitmapOf(*this), usual);
}

string Image::Planes() const { return BitmapOf(*this).Planes(); }

bool TryReadFile(const string& file, string* bytes) {
  return Succeeds([&] { *bytes = crema::ReadFile(file, INT_MAX); });
}

bool HasImageType(const string& file, const string& type) { return TypeOf(file) == TypeOf(type); }

}  // namespace caffe::detail
