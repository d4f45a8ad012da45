#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "ops/copy.h"
#include "runtime/blob.h"

namespace caffe::detail {

// Copies `from`, which is the data or the diff of `like`, to `to`. Does nothing if their sizes
// differ.
inline void CopyStorage(crema::Device& device, const crema::Blob& like, const crema::Storage& from,
                        crema::Storage& to) {
  if (from.bytes() != to.bytes() || from.bytes() == 0) return;
  crema::Copy(device, {const_cast<void*>(from.ReadDevice()), like.shape(), like.dtype()},
              {to.WriteDevice()});
}

// A pool of copies of one blob, taken at different times. A copy that nobody holds is reused, so a
// steady loop allocates nothing.
class BlobCopies {
 public:
  // Returns a blob whose data is a copy of `values`, which is the data or the diff of `like`.
  std::shared_ptr<const crema::Blob> Take(const std::shared_ptr<crema::Device>& device,
                                          const crema::Blob& like, const crema::Storage& values) {
    auto copy =
        std::ranges::find_if(copies_, [](const auto& each) { return each.use_count() == 1; });
    if (copy == copies_.end())
      copy =
          copies_.insert(copy, std::make_shared<crema::Blob>(device, like.shape(), like.dtype()));
    (*copy)->Reshape(like.shape());
    CopyStorage(*device, like, values, (*copy)->data());
    return *copy;
  }

 private:
  std::vector<std::shared_ptr<crema::Blob>> copies_;
};

}  // namespace caffe::detail
