// Arm NN's quantizer and its check of bias scales, as the kernel `armnn`.

#include <armnn/ArmNN.hpp>

#include <dirent.h>

#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "driftcheck.h"

using namespace armnn;

#ifdef __arm__
// Arm NN finds its backend with the 32-bit readdir. Under qemu that fails on a host file system
// with 64-bit offsets, such as ext4. This one takes its place, and leaves the offsets out.
extern "C" dirent *readdir(DIR *folder) {
    static dirent entry;
    const dirent64 *wide = readdir64(folder);
    if (!wide) return nullptr;
    entry.d_type = wide->d_type;
    strcpy(entry.d_name, wide->d_name);
    return &entry;
}
#endif

namespace {

IRuntime *runtime;

template <typename Code> void quantize_to(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    const dc_tensor *y = dc_output(call, "y");
    float scale = dc_float(call, "output.scale");
    int zero_point = dc_int(call, "output.zero_point");
    for (size_t i = 0; i < y->count; i++) {
        if (std::isnan(x[i])) dc_decline(call, "Arm NN asserts that no value is NaN");
        static_cast<Code *>(y->data)[i] = Quantize<Code>(x[i], scale, zero_point);
    }
}

// Arm NN has no option for the rounding, so the case's is ignored.
void quantize(dc_call *call) {
    const dc_tensor *y = dc_output(call, "y");
    if (dc_is(y, "i8")) return quantize_to<int8_t>(call);
    if (dc_is(y, "u8")) return quantize_to<uint8_t>(call);
    if (dc_is(y, "i16")) return quantize_to<int16_t>(call);
    dc_decline(call, "Arm NN does not quantize to %s", y->dtype);
}

// A tensor with a scale for each index of its first axis. To Arm NN, one scale is not per axis.
TensorInfo with_scales(dc_call *call, const char *name, const TensorShape &shape, DataType type) {
    const float *first = dc_input_f32(call, name);
    std::vector<float> scales(first, first + dc_input(call, name)->count);
    if (scales.size() == 1) return TensorInfo(shape, type, scales[0]);
    return TensorInfo(shape, type, scales, 0);
}

// A 1x1 convolution of one pixel, with the call's scales.
INetworkPtr convolution(dc_call *call) {
    unsigned channels = dc_input(call, "weight_scales")->count;
    if (channels == 0 || dc_input(call, "bias_scales")->count == 0) dc_decline(call, "Arm NN has no empty tensors");
    TensorInfo weights = with_scales(call, "weight_scales", {channels, 1, 1, 1}, DataType::QSymmS8);
    TensorInfo bias = with_scales(call, "bias_scales", TensorShape(1, &channels), DataType::Signed32);
    bias.SetQuantizationOffset(*dc_input_i32(call, "bias_zero_point"));
    Convolution2dDescriptor descriptor;
    descriptor.m_StrideX = descriptor.m_StrideY = 1;
    descriptor.m_BiasEnabled = true;
    descriptor.m_DataLayout = DataLayout::NHWC;

    std::vector<int32_t> zeros(channels);
    INetworkPtr network = INetwork::Create();
    IConnectableLayer *input = network->AddInputLayer(0), *output = network->AddOutputLayer(0);
    IConnectableLayer *layer = network->AddConvolution2dLayer(
        descriptor, ConstTensor(weights, zeros.data()), Optional<ConstTensor>(ConstTensor(bias, zeros.data())));
    input->GetOutputSlot(0).Connect(layer->GetInputSlot(0));
    layer->GetOutputSlot(0).Connect(output->GetInputSlot(0));
    float input_scale = *dc_input_f32(call, "input_scale");
    input->GetOutputSlot(0).SetTensorInfo(TensorInfo({1, 1, 1, 1}, DataType::QAsymmU8, input_scale));
    layer->GetOutputSlot(0).SetTensorInfo(TensorInfo({1, 1, 1, channels}, DataType::QAsymmU8, 1.0f));
    return network;
}

// The check is Convolution2dQueueDescriptor::Validate, which runs when a network is loaded.
// Its tolerance is fixed, so the case's is not used.
void validate_bias(dc_call *call) {
    INetworkPtr network = convolution(call);
    NetworkId id;
    std::string complaint;
    if (runtime->LoadNetwork(id, Optimize(*network, {Compute::CpuRef}, runtime->GetDeviceSpec()), complaint) ==
        Status::Success) {
        runtime->UnloadNetwork(id);
        return;
    }
    auto says = [&](const char *words) { return complaint.find(words) != std::string::npos; };
    if (says("zero quantization offset for bias")) dc_refuse(call, "zero_point");
    if (says("number of per-axis quantization scales") || says("not set on bias tensor")) dc_refuse(call, "scale_count");
    if (says("quantization scale for bias tensor")) dc_refuse(call, "scale_mismatch");
    dc_fail(call, "%s", complaint.c_str());
}

} // namespace

int main() {
    dc_driver *driver = dc_open();
    IRuntime::CreationOptions options;
    options.m_DynamicBackendsPath = ARMNN_BACKENDS;
    IRuntimePtr owner = IRuntime::Create(options);
    runtime = owner.get();
    dc_fact(driver, "armnn", ARMNN_RELEASE);
    dc_offer(driver, "armnn", "quantize", quantize);
    dc_offer(driver, "armnn", "validate_bias", validate_bias);
    return dc_serve(driver);
}
