// .caffemodel files, and their HDF5 form.
#pragma once

#include <string>
#include <vector>

#include "runtime/net.h"

namespace google::protobuf {
template <class Element>
class RepeatedPtrField;
}  // namespace google::protobuf

namespace crema {

// Loads one layer's blobs, which it may first rewrite. Throws as LoadWeights does.
void LoadLayer(google::protobuf::RepeatedPtrField<proto::BlobProto>& blobs, const Node& node,
               const Model& model);

// Loads the blobs of the layers whose names match, and returns the names of the net's layers that
// have weights and got none. Throws if no layer matches, a shape differs or a value is not finite.
std::vector<std::string> LoadWeights(const std::string& path, Net& net);

// Throws unless the file can be read to its end.
void RequireWholeWeights(const std::string& path);

// In HDF5 if the path ends in ".h5". Throws, and writes nothing, if a weight is not finite.
void SaveWeights(const Net& net, const std::string& path, bool with_diffs = false);

}  // namespace crema
