#include "layers/indexing/indexed_rows.h"

#include "backend/launch.h"
#include "layers/indexing/indexed_rows_kernel.h"

namespace crema {

void GatherRows(const Frame& frame, const Tensor& table, const Tensor& indices, const Tensor& out) {
  const int64_t length = table.shape.count(1);
  VisitReal(table.dtype, [&]<class T>() {
    ForEachRow(
        frame.device, indices.count(), length,
        Gather<T>{table.shape[0], length, frame.run, indices.as<T>(), table.as<T>(), out.as<T>()});
  });
}

void ScatterRows(const Frame& frame, const Tensor& table, const Tensor& indices, const Tensor& dout,
                 Destination dtable) {
  if (!Cleared(frame.device, dtable, table.bytes())) return;
  const int64_t length = table.shape.count(1);
  OwnerLists lists{indices.count()};
  const int64_t heads = lists.chunks() * OwnerLists::kOwners;
  lists.heads =
      static_cast<uint16_t*>(frame.device.Scratch((heads + lists.count) * sizeof(uint16_t)));
  lists.next = lists.heads + heads;
  frame.device.Zero(lists.heads, heads * sizeof(uint16_t));
  VisitReal(table.dtype, [&]<class T>() {
    ForEach(frame.device, lists.chunks(),
            LinkIndices<T>{lists, table.shape[0], frame.run, indices.as<T>()}, OwnerLists::kChunk);
    ForEachRow(
        frame.device, std::min(table.shape[0], OwnerLists::kOwners), length,
        Scatter<T>{lists, length, indices.as<T>(), dout.as<T>(), static_cast<T*>(dtable.data)});
  });
}

std::string ExplainBadIndex(const Tensor& table, const Fault& fault) {
  return Text("index number ", fault.index, " is ", fault.value, ", but must be from 0 to ",
              table.shape[0] - 1);
}

}  // namespace crema
