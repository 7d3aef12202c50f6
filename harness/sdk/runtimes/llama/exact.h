// ggml's operators in doubles, to judge which profile is nearer. No kernel of ggml's takes part.
#pragma once

#include "graph.h"

using Reals = std::vector<double>;

// As Graph::run. Weights are read from the model's `files`, since llama.cpp may have repacked its own.
std::map<size_t, Reals> evaluate(const Graph &graph, const std::vector<size_t> &positions, const Values &given,
                                 const std::vector<std::string> &files);
