// The passes that rewrite a plan's graph, in the order they run. Only ChooseRecomputes looks at the
// sizes of the values, and its choice stays valid for any sizes. The passes in views.h, schedule.h
// and memory_layout.h run afterwards, and again whenever the shapes change.
#pragma once

#include "graph/graph.h"

namespace crema {

// Marks the nodes that must give equal outputs for equal inputs: those that feed a layer with
// Traits::shows_ties, or all if `everywhere`. It looks across plans, so it runs on the model's
// graph.
void KeepTies(Graph& graph, bool everywhere);

// Replaces each chain of layers that can run as one step (fusion/chain.h) with one node.
void FuseChains(Graph& graph);

// Gives each value a format, and adds conversions between them. `dtype` is the narrowest type that
// the net allows.
void ChooseFormats(Graph& graph, DType dtype, bool channels_last);

// Gives the nodes that are marked for int8 their int8 operations. A value between them is stored as
// bytes if every step that reads or writes it can use bytes.
void Quantize(Graph& graph);

// Keeps `uses_side_stream` only for nodes that learn weights and share none, and only if `allowed`.
void ChooseSideStream(Graph& graph, bool allowed);

// Saves memory: a cheap value that only a heavy step reads is recomputed for that step's Backward.
void ChooseRecomputes(Graph& graph);

}  // namespace crema
