#include "kernels.h"

#include <algorithm>

#include "ggml-cpp.h"
#include "ggml-cpu.h"
#include "graph.h"
#include "refusal.h"
#include "session.h"

namespace {

ggml_type type_named(const std::string &name) {
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        const char *own = ggml_type_name(ggml_type(type));
        if (own && name == own) return ggml_type(type);
    }
    throw Refusal("ggml has no type " + name);
}

ggml_op op_named(const std::string &name) {
    for (int op = GGML_OP_NONE + 1; op < GGML_OP_COUNT; op++) {
        if (name == ggml_op_name(ggml_op(op))) return ggml_op(op);
    }
    throw Refusal("ggml has no operator " + name);
}

void block_quantize(dc_call *call) {
    ggml_from_float_t quantize = ggml_get_type_traits_cpu(type_named(dc_string(call, "format")))->from_float;
    if (!quantize) throw Refusal("ggml does not quantize to this format");
    // ggml leaves the sums of an all-zero q8_K block as they were.
    memset(dc_output_u8(call, "y"), 0, dc_output(call, "y")->count);
    quantize(dc_input_f32(call, "x"), dc_output_u8(call, "y"), dc_input(call, "x")->count);
}

void block_dot(dc_call *call) {
    ggml_type type = type_named(dc_string(call, "a_format"));
    const ggml_type_traits_cpu *traits = ggml_get_type_traits_cpu(type);
    if (!traits->vec_dot) throw Refusal("ggml has no weights of this format");
    dc_only(call, "b_format", ggml_type_name(traits->vec_dot_type));
    int count = dc_input(call, "a")->shape[0] * ggml_blck_size(type);
    traits->vec_dot(count, dc_output_f32(call, "y"), 0, dc_input_u8(call, "a"), 0, dc_input_u8(call, "b"), 0, 1);
}

// A type that cases lack travels as the bytes of its rows.
ggml_tensor *tensor_like(ggml_context *context, const dc_tensor *given, ggml_type type) {
    int64_t lengths[GGML_MAX_DIMS] = {1, 1, 1, 1};
    if (given->rank == 0 || given->rank > GGML_MAX_DIMS || given->count == 0) throw Refusal("a tensor of ggml has one to four axes");
    std::reverse_copy(given->shape, given->shape + given->rank, lengths);
    size_t row_bytes = given->bytes / given->count * lengths[0];
    if (row_bytes % ggml_type_size(type) != 0) throw Refusal(std::string(given->name) + " does not have whole blocks in a row");
    lengths[0] = row_bytes / ggml_type_size(type) * ggml_blck_size(type);
    return ggml_new_tensor(context, type, GGML_MAX_DIMS, lengths);
}

// As llama.cpp does when it loads a model: weights go into the first special buffer whose kernels take the node.
ggml_backend_buffer_type_t buffer_type_for(ggml_tensor *weights, const ggml_tensor *node) {
    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    void *lister = ggml_backend_reg_get_proc_address(ggml_backend_cpu_reg(), "ggml_backend_dev_get_extra_bufts");
    auto *special = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(lister)(cpu);
    for (; Options::current().repack && *special; special++) {
        ggml_backend_buffer_ptr trial(ggml_backend_buft_alloc_buffer(*special, 0));
        weights->buffer = trial.get();
        bool is_taken = ggml_backend_dev_supports_op(cpu, node);
        weights->buffer = nullptr;
        if (is_taken) return *special;
    }
    return ggml_backend_cpu_buffer_type();
}

// Only products are cut down as they are saved, so only they can come to have shapes that do not fit.
void check_product(const ggml_tensor *node) {
    const ggml_tensor *weights = node->src[0], *x = node->src[1];
    bool fits = weights && x && weights->ne[0] == x->ne[0] && node->ne[0] == weights->ne[1];
    for (int axis = 1; fits && axis < GGML_MAX_DIMS; axis++) {
        fits = node->ne[axis] == x->ne[axis] && (axis == 1 || x->ne[axis] % weights->ne[axis] == 0);
    }
    if (!fits) throw Refusal("its tensors do not make a product");
}

void saved_node(dc_call *call) {
    ggml_context_ptr context(ggml_init({(GGML_MAX_SRC + 1) * ggml_tensor_overhead(), nullptr, true}));
    const dc_tensor *output = dc_output(call, "out0");
    ggml_tensor *node = tensor_like(context.get(), output, type_named(output->dtype));
    node->op = op_named(dc_string(call, "operator"));
    for (size_t at = 0; at < std::min(dc_length(call, "op_params"), std::size(node->op_params)); at++) {
        node->op_params[at] = dc_int_at(call, "op_params", at);
    }
    std::map<ggml_tensor *, const dc_tensor *> contents;
    std::vector<ggml_tensor *> weights;
    size_t count = dc_length(call, "sources");
    for (size_t at = 0; at < count; at++) {
        const dc_tensor *input = dc_input(call, ("in" + std::to_string(at)).c_str());
        uint64_t slot = dc_int_at(call, "sources", at);
        if (slot >= GGML_MAX_SRC || node->src[slot]) throw Refusal("`sources` must be different numbers below 10");
        ggml_type type = type_named(dc_is(input, "u8") ? dc_string_at(call, "types", at) : input->dtype);
        contents[node->src[slot] = tensor_like(context.get(), input, type)] = input;
        if (at + dc_int(call, "weights") >= count) weights.push_back(node->src[slot]);
    }
    if (node->op == GGML_OP_MUL_MAT) check_product(node);

    std::vector<ggml_backend_buffer_ptr> buffers;
    for (const auto &[source, input] : contents) {
        bool is_weights = std::count(weights.begin(), weights.end(), source);
        ggml_backend_buffer_type_t type = is_weights ? buffer_type_for(source, node) : ggml_backend_cpu_buffer_type();
        ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, source));
        buffers.emplace_back(buffer);
        if (is_weights) ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        ggml_backend_tensor_alloc(buffer, source, ggml_backend_buffer_get_base(buffer));
        ggml_backend_tensor_set(source, input->data, 0, input->bytes);
    }
    Bytes result = allocate(output->bytes);
    node->data = result.get();
    compute(node, dc_threads(call));
    memcpy(output->data, result.get(), output->bytes);
}

} // namespace

void offer_kernels(dc_driver *driver) {
    // Blocks travel as bytes, and some have an f32 in them.
    dc_offer(driver, KERNEL, "block_quantize", declining<block_quantize>);
    dc_alignment(driver, alignof(float));
    dc_offer(driver, KERNEL, "block_dot", declining<block_dot>);
    dc_alignment(driver, alignof(float));
    dc_offer(driver, KERNEL, "custom.ggml_node", declining<saved_node>);
}
