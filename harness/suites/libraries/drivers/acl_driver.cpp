// Arm Compute Library's NEON functions as the kernel `acl`.

#include <arm_compute/core/Utils.h>
#include <arm_compute/runtime/NEON/functions/NEArithmeticAddition.h>
#include <arm_compute/runtime/NEON/functions/NEDequantizationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEElementwiseOperations.h>
#include <arm_compute/runtime/NEON/functions/NEElementwiseUnaryLayer.h>
#include <arm_compute/runtime/NEON/functions/NEFullyConnectedLayer.h>
#include <arm_compute/runtime/NEON/functions/NEGEMMConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEQuantizationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEReduceMean.h>
#include <arm_compute/runtime/Scheduler.h>
#include <arm_compute/runtime/Tensor.h>

#include <algorithm>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "driftcheck.h"

using namespace arm_compute;

namespace {

DataType data_type(dc_call *call, const dc_tensor *tensor) {
    static const std::map<std::string, DataType> types = {
        {"f16", DataType::F16},     {"bf16", DataType::BFLOAT16},     {"f32", DataType::F32},
        {"u8", DataType::QASYMM8},  {"i8", DataType::QASYMM8_SIGNED}, {"u16", DataType::QASYMM16},
        {"i16", DataType::QSYMM16}, {"i32", DataType::S32},
    };
    auto found = types.find(tensor->dtype);
    if (found == types.end()) dc_decline(call, "ACL's NEON functions take no %s", tensor->dtype);
    return found->second;
}

// ACL lists the fastest dimension first, and writes a scalar as one element.
TensorShape tensor_shape(dc_call *call, const dc_tensor *tensor) {
    if (tensor->count == 0) dc_decline(call, "ACL has no empty tensors");
    if (tensor->rank > TensorShape::num_max_dimensions) dc_decline(call, "ACL has at most 6 dimensions");
    TensorShape shape(1U);
    for (size_t i = 0; i < tensor->rank; i++) shape.set(i, tensor->shape[tensor->rank - 1 - i], false);
    return shape;
}

std::vector<float> scales(dc_call *call, const std::string &name) {
    std::string key = name + ".scale";
    std::vector<float> values(dc_length(call, key.c_str()));
    for (size_t i = 0; i < values.size(); i++) values[i] = dc_float_at(call, key.c_str(), i);
    return values;
}

// The ACL tensors of one call. They get their memory late, since configuring a function may pad them.
class Tensors {
public:
    explicit Tensors(dc_call *call) : call(call) {}

    Tensor *input(const char *name) { return quantized(add(dc_input(call, name)), name); }

    Tensor *output() {
        result = add(dc_output(call, "y"));
        return quantized(result, "output");
    }

    // Its scale is implied by those of the input and the weights.
    Tensor *bias() { return add(dc_input(call, "bias")); }

    Tensor *weights() {
        Tensor *tensor = add(dc_input(call, "weights"));
        std::vector<float> values = scales(call, "weights");
        bool has_one_scale = std::equal(values.begin() + 1, values.end(), values.begin());
        // With a u8 input, ACL reads the weights as signed only if they have the per-channel type.
        if (dc_is(dc_input(call, "x"), "i8") && has_one_scale) {
            tensor->info()->set_quantization_info(QuantizationInfo(values[0], 0));
        } else {
            values.resize(dc_input(call, "weights")->shape[0], values.front());
            tensor->info()->set_data_type(DataType::QSYMM8_PER_CHANNEL);
            tensor->info()->set_quantization_info(QuantizationInfo(values));
        }
        return tensor;
    }

    // An input with a scale for each index of one axis, which ACL wants as its third dimension.
    Tensor *per_channel_input(const std::string &name) {
        const dc_tensor *ours = dc_input(call, name.c_str());
        std::vector<float> values = scales(call, name);
        bool symmetric = true;
        for (size_t i = 0; i < values.size(); i++)
            symmetric &= dc_int_at(call, (name + ".zero_point").c_str(), i) == 0;
        if (!dc_is(ours, "i8") || !symmetric) dc_decline(call, "ACL's per-channel type is i8 with no zero point");
        Tensor *tensor = add(ours);
        size_t axis = (dc_int(call, (name + ".axis").c_str()) + ours->rank) % ours->rank;
        size_t inner = 1;
        for (size_t i = axis + 1; i < ours->rank; i++) inner *= ours->shape[i];
        TensorShape shape(inner, 1U, values.size(), ours->count / inner / values.size());
        tensor->allocator()->init(TensorInfo(shape, 1, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo(values)));
        return tensor;
    }

    // Validates, configures and runs an ACL function.
    template <typename Function, typename... Arguments> void run(Arguments... arguments) {
        Status status = Function::validate(described(arguments)...);
        if (!status) dc_decline(call, "%s", status.error_description().c_str());
        Function function;
        function.configure(arguments...);
        for (Pair &pair : pairs) {
            pair.theirs.allocator()->allocate();
            // The output is copied too, so that an element that ACL never writes keeps the filler.
            for_each_row(pair, [](void *ours, void *theirs, size_t bytes) { memcpy(theirs, ours, bytes); });
        }
        function.run();
        for (Pair &pair : pairs)
            if (&pair.theirs == result) for_each_row(pair, memcpy);
    }

private:
    struct Pair {
        const dc_tensor *ours;
        Tensor theirs;
    };

    static ITensorInfo *described(Tensor *tensor) { return tensor->info(); }
    template <typename Other> static Other described(Other other) { return other; }

    template <typename Visit> static void for_each_row(Pair &pair, Visit visit) {
        const TensorShape &shape = pair.theirs.info()->tensor_shape();
        size_t size = pair.theirs.info()->element_size();
        for (size_t i = 0; i < pair.ours->count; i += shape[0])
            visit(static_cast<char *>(pair.ours->data) + i * size,
                  pair.theirs.ptr_to_element(index2coords(shape, i)), shape[0] * size);
    }

    Tensor *add(const dc_tensor *ours) {
        pairs.push_back({ours, Tensor()});
        Tensor *tensor = &pairs.back().theirs;
        tensor->allocator()->init(TensorInfo(tensor_shape(call, ours), 1, data_type(call, ours)));
        return tensor;
    }

    Tensor *quantized(Tensor *tensor, const std::string &name) {
        if (!dc_has(call, (name + ".scale").c_str())) return tensor;
        float scale = dc_float(call, (name + ".scale").c_str());
        int zero_point = dc_int(call, (name + ".zero_point").c_str());
        if (tensor->info()->data_type() == DataType::QSYMM16 && zero_point != 0)
            dc_decline(call, "ACL's i16 has no zero point");
        tensor->info()->set_quantization_info(QuantizationInfo(scale, zero_point));
        return tensor;
    }

    dc_call *call;
    std::list<Pair> pairs;
    Tensor *result = nullptr;
};

template <typename Function> void unary(dc_call *call) {
    Tensors tensors(call);
    Tensor *x = tensors.input("x");
    tensors.run<Function>(x, tensors.output());
}

void quantize(dc_call *call) {
    dc_only(call, "rounding", "half_even");
    unary<NEQuantizationLayer>(call);
}

void dequantize(dc_call *call) {
    if (dc_length(call, "x.scale") == 1) return unary<NEDequantizationLayer>(call);
    if (dc_has(call, "x.block_size")) dc_decline(call, "ACL has no blocked scales");
    Tensors tensors(call);
    Tensor *x = tensors.per_channel_input("x"), *y = tensors.output();
    y->info()->set_tensor_shape(x->info()->tensor_shape());
    tensors.run<NEDequantizationLayer>(x, y);
}

void divide(dc_call *call) {
    Tensors tensors(call);
    Tensor *a = tensors.input("a"), *b = tensors.input("b");
    tensors.run<NEElementwiseDivision>(a, b, tensors.output());
}

void add(dc_call *call) {
    Tensors tensors(call);
    Tensor *a = tensors.input("a"), *b = tensors.input("b");
    tensors.run<NEArithmeticAddition>(a, b, tensors.output(), ConvertPolicy::SATURATE);
}

void reduce_mean(dc_call *call) {
    Tensors tensors(call);
    Tensor *x = tensors.input("x");
    int rank = dc_input(call, "x")->rank;
    if (dc_length(call, "axes") == 0) dc_decline(call, "ACL reduces at least one axis");
    Coordinates axes;
    for (size_t i = 0; i < dc_length(call, "axes"); i++)
        axes.set(i, rank - 1 - (dc_int_at(call, "axes", i) + rank) % rank);
    tensors.run<NEReduceMean>(x, axes, dc_bool(call, "keep_dims"), tensors.output());
}

void fully_connected(dc_call *call) {
    Tensors tensors(call);
    Tensor *x = tensors.input("x"), *weights = tensors.weights(), *bias = tensors.bias();
    tensors.run<NEFullyConnectedLayer>(x, weights, bias, tensors.output());
}

void conv2d(dc_call *call) {
    // ACL documents this limit, but validates a 16-bit output and then writes bytes into it.
    if (!dc_is(dc_output(call, "y"), dc_input(call, "x")->dtype))
        dc_decline(call, "ACL's convolution writes the type that it reads");
    Tensors tensors(call);
    Tensor *x = tensors.input("x"), *weights = tensors.weights(), *bias = tensors.bias();
    Tensor *y = tensors.output();
    for (Tensor *tensor : {x, weights, y}) tensor->info()->set_data_layout(DataLayout::NHWC);
    Size2D dilation(dc_int_at(call, "dilation", 1), dc_int_at(call, "dilation", 0));
    PadStrideInfo geometry(dc_int_at(call, "stride", 1), dc_int_at(call, "stride", 0));
    if (std::string(dc_string(call, "padding")) == "same")
        geometry = calculate_same_pad(x->info()->tensor_shape(), weights->info()->tensor_shape(), geometry,
                                      DataLayout::NHWC, dilation);
    tensors.run<NEGEMMConvolutionLayer>(x, weights, bias, y, geometry, WeightsInfo(), dilation);
}

} // namespace

int main() {
    dc_driver *driver = dc_open();
    Scheduler::set(Scheduler::Type::ST);
    dc_fact(driver, "acl", ACL_VERSION);
    dc_offer(driver, "acl", "quantize", quantize);
    dc_offer(driver, "acl", "dequantize", dequantize);
    dc_offer(driver, "acl", "requantize", unary<NEQuantizationLayer>);
    dc_offer(driver, "acl", "abs", unary<NEAbsLayer>);
    dc_offer(driver, "acl", "divide", divide);
    dc_offer(driver, "acl", "reduce_mean", reduce_mean);
    dc_offer(driver, "acl", "add", add);
    dc_offer(driver, "acl", "fully_connected", fully_connected);
    dc_offer(driver, "acl", "conv2d", conv2d);
    return dc_serve(driver);
}
