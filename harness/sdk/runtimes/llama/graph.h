// The graph of one step, copied out of llama.cpp so that any of its nodes can be run alone.
//
// ggml's nodes write into memory that others view, such as the cache. Here each write makes a new value, and a
// view is only the way in which a node reads one. So a value never changes, and can be swapped for another profile's.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ggml.h"

// Zeroed, and aligned as ggml aligns its tensors.
using Bytes = std::shared_ptr<char>;
Bytes allocate(size_t count);

// By their numbers.
using Values = std::map<size_t, Bytes>;

struct Operand {
    // Its type, lengths and strides. For weights, also where they are.
    ggml_tensor view;
    // The name of the weights that it views. If that is empty, it views the `value`.
    std::string weights;
    size_t value, offset;
};

struct Node {
    Operand result;
    // For a node that writes into a tensor: that tensor's value until then.
    std::optional<size_t> overwritten;
    std::map<int, Operand> sources;

    std::vector<size_t> reads() const;
};

class Graph {
  public:
    // Takes each node in turn, before any is computed.
    void add(const ggml_tensor *tensor);
    std::string to_json() const;
    // Computes the nodes at `positions`. They read what is `given` in place of any other value of that number.
    Values run(const std::vector<size_t> &positions, const Values &given, const std::vector<size_t> &wanted) const;
    // The first that has it, of `given`, `computed` and the constants.
    Bytes find(size_t value, const Values &given, const Values &computed) const;

    std::vector<Node> nodes;
    // The type and lengths of each value.
    std::vector<ggml_tensor> values;

  private:
    Operand operand(const ggml_tensor *tensor);

    // What llama.cpp filled in beforehand: the tokens, their positions, the mask and the cache.
    Values constants;
    std::map<const ggml_tensor *, size_t> latest;
};

// Runs one node, whose sources and result have their memory.
void compute(ggml_tensor *node, int threads);
