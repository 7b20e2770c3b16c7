#pragma once

#include <exception>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "passes/fusion/bound_kernel.h"
#include "passes/fusion/partition.h"

namespace primfuse {

/// A model or one of its regions, and the kernels that compute it.
struct Fusion {
  Graph graph;
  Layouts layouts;
  std::vector<NodeId> outputs;             ///< The node to store in each output's buffer.
  std::map<NodeId, std::string> failures;  ///< The bools that the driver checks, with their errors.
  std::set<NodeId> wanted_whole;           ///< The nodes that the caller or the driver reads.
  std::map<NodeId, Partition::Stored> stored;
  std::vector<BoundKernel> kernels;  ///< In the order that they run.
};

/// A graph's first outputs go to buffers. The next are scatters in place, and the rest guard its indices.
struct OutputCounts {
  size_t stored, in_place;
};

/// Covers a graph of primitives with kernels, by rounds of `partition` and `lower`, and finishes them.
Fusion fuse(Graph graph, Layouts layouts, const TargetMachine& machine, OutputCounts outputs,
            bool kernel_per_primitive);

/// A node that cannot be computed within the kernel that needs it.
struct Refusal : std::exception {
  Refusal(NodeId refused, std::string why) : node(refused), reason(std::move(why)) {}

  NodeId node;
  std::string reason;
};

/// The kernel that computes `root` and the nodes that it stores in passing. An assembled root gets one kernel
/// for each piece, and a scatter one more for its updates. Throws Refusal.
std::vector<BoundKernel> lower(const Graph& graph, const Partition& partition, NodeId root);

/// Brings a kernel from `lower` to the form that schedules expect, by the steps below. After the first, a
/// dot that is too thin for register tiles becomes a row kernel.
void finish_kernel(BoundKernel& bound, const Layouts& layouts);

/// Two axes that are contiguous in every access become one: relu of f32[n, d] is one loop over n * d.
void merge_contiguous_axes(Kernel& kernel);

/// Makes a map of a row kernel whose rows are a few taps that lie apart in memory, as in pooling and
/// depthwise convolution. Its vectors then run across the rows with every term in registers.
void unroll_taps(Kernel& kernel);

/// Computes and buffers a stencil's integers in 16 bits, where their ranges prove that they fit.
void narrow_lanes(Kernel& kernel);

/// A link is a kernel's root that one other kernel reads, and nothing else does. So it need not exist whole.
struct Link {
  size_t writer, reader;
};
std::map<NodeId, Link> links_of(const Fusion& fusion);

/// dot(softmax(f(dot(q, k))), v) -> one kernel that stores no scores, in the place of the last of the three.
/// No query or value may have more than `longest_head` elements.
void fuse_attention(Fusion& fusion, int longest_head);

}  // namespace primfuse
