// The passes that rewrite a plan's graph, in the order they run. They do not depend on the sizes of
// its values, but for ChooseRecomputes, whose choice is right for any. views.h, schedule.h and
// memory_layout.h follow for each set of shapes.
#pragma once

#include "graph/graph.h"

namespace crema {

// Marks the nodes that must give equal outputs for equal inputs: all that come before a layer whose
// tops show ties, or all if `everywhere`. It looks across plans, so it runs on the model's graph.
void KeepTies(Graph& graph, bool everywhere);

// Replaces each chain of layers that can run as one step (fusion/chain.h) with one node.
void FuseChains(Graph& graph);

// Gives each value a format, and adds conversions between them. `dtype` is the narrowest type that
// the net allows.
void ChooseFormats(Graph& graph, DType dtype, bool channels_last);

// Gives the nodes that are marked for int8 their int8 operations. The values between them become
// bytes, wherever all that read and write them allow it.
void Quantize(Graph& graph);

// Keeps `uses_side_stream` only for nodes that learn weights of their own, and only if `allowed`.
void ChooseSideStream(Graph& graph, bool allowed);

// Saves memory: a cheap value that only a heavy step reads is made again for that step's Backward.
void ChooseRecomputes(Graph& graph);

}  // namespace crema
