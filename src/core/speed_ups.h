#pragma once

namespace crema {

// The speed-ups that CREMA_DISABLE can turn off one at a time, to find which one is at fault. The
// variable holds a comma-separated list of their names.
enum class SpeedUp {
  kFusion,           // "fusion": layers that run as one step.
  kViews,            // "views": blobs that share memory, as a Concat's do.
  kGraphs,           // "graphs": replaying a step as a CUDA graph.
  kSideStream,       // "side_stream": filter gradients on a second stream.
  kEarlyLaunch,      // "early_launch": launching a kernel while the one before it ends.
  kCompiledEngines,  // "compiled_engines": cuDNN's engines that compile at run time.
  kAvx512,           // "avx512": the CPU's 512-bit vectors.
  kVnni,             // "vnni": the CPU's dot products of bytes.
  kFloatLayers,      // "float_layers": in int8, leaving layers in float32 where that is faster.
};

// Throws if CREMA_DISABLE holds an unknown name.
bool IsEnabled(SpeedUp speed_up);

}  // namespace crema
