#include "graph.h"

#include <algorithm>
#include <cstring>

#include "ggml-cpp.h"
#include "ggml-cpu.h"
#include "nlohmann/json.hpp"
#include "refusal.h"
#include "session.h"

namespace {

constexpr size_t ALIGNMENT = 64;

bool only_views(const ggml_tensor *node) {
    constexpr ggml_op OPS[] = {GGML_OP_NONE, GGML_OP_VIEW, GGML_OP_RESHAPE, GGML_OP_PERMUTE, GGML_OP_TRANSPOSE};
    return std::count(std::begin(OPS), std::end(OPS), node->op);
}

// A graph may hold branches that this step does not take. Newer versions of ggml flag the nodes that it does.
bool is_taken(const ggml_tensor *node) {
    static const int32_t flags = [] {
        ggml_context_ptr context(ggml_init({ggml_graph_overhead() + 2 * ggml_tensor_overhead(), nullptr, true}));
        ggml_tensor *taken = ggml_dup(context.get(), ggml_new_tensor_1d(context.get(), GGML_TYPE_F32, 1));
        ggml_build_forward_expand(ggml_new_graph(context.get()), taken);
        return taken->flags;
    }();
    return (node->flags & flags) == flags;
}

const ggml_tensor *owner_of(const ggml_tensor *tensor) { return tensor->view_src ? tensor->view_src : tensor; }

// It points at nothing that goes with the context.
ggml_tensor detached(const ggml_tensor *tensor) {
    ggml_tensor copy = *tensor;
    std::fill(std::begin(copy.src), std::end(copy.src), nullptr);
    copy.view_src = nullptr;
    copy.buffer = nullptr;
    copy.data = copy.extra = nullptr;
    return copy;
}

nlohmann::json described(const Operand &operand) {
    const ggml_tensor &view = operand.view;
    nlohmann::json json = {{"type", ggml_type_name(view.type)}, {"lengths", view.ne}, {"strides", view.nb}, {"offset", operand.offset}};
    if (operand.weights.empty()) {
        json["value"] = operand.value;
    } else {
        json["weights"] = operand.weights;
    }
    return json;
}

} // namespace

Bytes allocate(size_t count) {
    size_t padded = (count / ALIGNMENT + 1) * ALIGNMENT;
    void *memory = aligned_alloc(ALIGNMENT, padded);
    if (!memory) throw std::bad_alloc();
    return Bytes(static_cast<char *>(memset(memory, 0, padded)), free);
}

std::vector<size_t> Node::reads() const {
    std::vector<size_t> read;
    for (const auto &[slot, source] : sources) {
        if (source.weights.empty()) read.push_back(source.value);
    }
    if (overwritten) read.push_back(*overwritten);
    return read;
}

Operand Graph::operand(const ggml_tensor *tensor) {
    const ggml_tensor *owner = owner_of(tensor);
    Operand made = {detached(tensor), "", 0, tensor->view_src ? tensor->view_offs : 0};
    if (owner->buffer && ggml_backend_buffer_get_usage(owner->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) {
        made.weights = owner->name;
        // These say whether the weights were repacked, and so which kernel takes them.
        made.view.buffer = tensor->buffer;
        made.view.extra = tensor->extra;
        made.view.data = tensor->data;
        return made;
    }
    if (latest.emplace(owner, values.size()).second) {
        Bytes content = constants[values.size()] = allocate(ggml_nbytes(owner));
        if (owner->data) memcpy(content.get(), owner->data, ggml_nbytes(owner));
        values.push_back(detached(owner));
    }
    made.value = latest[owner];
    return made;
}

void Graph::add(const ggml_tensor *tensor) {
    if (!is_taken(tensor) || only_views(tensor) || ggml_is_empty(tensor)) return;
    Node node;
    for (int slot = 0; slot < GGML_MAX_SRC; slot++) {
        if (tensor->src[slot]) node.sources[slot] = operand(tensor->src[slot]);
    }
    if (tensor->view_src) node.overwritten = operand(tensor).value;
    node.result = {detached(tensor), "", values.size(), tensor->view_src ? tensor->view_offs : 0};
    latest[owner_of(tensor)] = values.size();
    values.push_back(detached(owner_of(tensor)));
    nodes.push_back(node);
}

std::string Graph::to_json() const {
    nlohmann::json listed = nlohmann::json::array();
    for (const Node &node : nodes) {
        const ggml_tensor &result = node.result.view;
        nlohmann::json json = {{"name", result.name}, {"op", ggml_op_name(result.op)}, {"variant", ggml_op_desc(&result)}};
        json["params"] = result.op_params;
        json["result"] = described(node.result);
        for (const auto &[slot, source] : node.sources) json["sources"][std::to_string(slot)] = described(source);
        if (node.overwritten) json["overwritten"] = *node.overwritten;
        listed.push_back(json);
    }
    // ggml cuts a long name short, at any byte.
    return listed.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Bytes Graph::find(size_t value, const Values &given, const Values &computed) const {
    for (const Values *known : {&given, &computed, &constants}) {
        if (known->count(value)) return known->at(value);
    }
    throw Refusal("the value " + std::to_string(value) + " is neither given nor computed");
}

Values Graph::run(const std::vector<size_t> &positions, const Values &given, const std::vector<size_t> &wanted) const {
    std::map<size_t, size_t> readers;
    for (size_t value : wanted) readers[value]++;
    for (size_t position : positions) {
        for (size_t value : nodes.at(position).reads()) readers[value]++;
    }
    Values computed;
    for (size_t position : positions) {
        const Node &node = nodes[position];
        size_t size = ggml_nbytes(&values[node.result.value]);
        Bytes content = allocate(size);
        if (node.overwritten) memcpy(content.get(), find(*node.overwritten, given, computed).get(), size);
        ggml_tensor result = node.result.view, sources[GGML_MAX_SRC];
        result.data = content.get() + node.result.offset;
        for (const auto &[slot, source] : node.sources) {
            result.src[slot] = &(sources[slot] = source.view);
            if (source.weights.empty()) sources[slot].data = find(source.value, given, computed).get() + source.offset;
        }
        compute(&result, Options::current().threads);
        computed[node.result.value] = content;
        for (size_t value : node.reads()) {
            if (--readers[value] == 0) computed.erase(value);
        }
    }
    Values results;
    for (size_t value : wanted) results[value] = find(value, {}, computed);
    return results;
}

void compute(ggml_tensor *node, int threads) {
    static ggml_backend_ptr backend(ggml_backend_cpu_init());
    static ggml_context_ptr context(ggml_init({ggml_graph_overhead_custom(1, false), nullptr, true}));
    static ggml_cgraph *graph = ggml_new_graph_custom(context.get(), 1, false);
    ggml_graph_clear(graph);
    // This flags the node as one to compute. It would add the sources too, so they are hidden meanwhile.
    ggml_tensor whole = *node;
    std::fill(std::begin(node->src), std::end(node->src), nullptr);
    ggml_build_forward_expand(graph, node);
    std::copy(std::begin(whole.src), std::end(whole.src), node->src);
    ggml_backend_cpu_set_n_threads(backend.get(), threads);
    if (ggml_backend_graph_compute(backend.get(), graph) != GGML_STATUS_SUCCESS) throw Refusal("ggml cannot compute it");
}
