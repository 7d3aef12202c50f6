#include "exact.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <functional>
#include <numeric>

#include "ggml-cpp.h"
#include "refusal.h"

namespace {

// About twenty seconds of work.
constexpr double MOST_PRODUCTS = 1e10;

// The row at these positions on ggml's axes 1, 2 and 3.
using Rows = std::function<Reals(int64_t, int64_t, int64_t)>;

struct Source {
    const int64_t *lengths;
    Rows row;

    Reals repeated(int64_t i1, int64_t i2, int64_t i3) const { return row(i1 % lengths[1], i2 % lengths[2], i3 % lengths[3]); }
};
using Sources = std::map<int, Source>;

template <typename T> Reals widened(const void *data, size_t count) {
    return {static_cast<const T *>(data), static_cast<const T *>(data) + count};
}

Reals decoded(ggml_type type, const void *data, size_t count) {
    if (type == GGML_TYPE_F32) return widened<float>(data, count);
    if (type == GGML_TYPE_I32) return widened<int32_t>(data, count);
    if (type == GGML_TYPE_I64) return widened<int64_t>(data, count);
    ggml_to_float_t decode = ggml_get_type_traits(type)->to_float;
    if (!decode) throw Refusal(std::string("there is no reference for values of ") + ggml_type_name(type));
    std::vector<float> floats(count);
    decode(data, floats.data(), count);
    return widened<float>(floats.data(), count);
}

size_t start_of_row(const Operand &operand, int64_t i1, int64_t i2, int64_t i3) {
    return operand.offset + i1 * operand.view.nb[1] + i2 * operand.view.nb[2] + i3 * operand.view.nb[3];
}

// Where an element lies among the reals of the value that `operand` views.
size_t place_of(const Operand &operand, int64_t i0, int64_t i1, int64_t i2, int64_t i3) {
    size_t size = ggml_type_size(operand.view.type), block = ggml_blck_size(operand.view.type);
    return (start_of_row(operand, i1, i2, i3) + i0 / block * operand.view.nb[0]) / size * block + i0 % block;
}

Rows rows_of_weights(const Operand &operand, const std::vector<std::string> &files) {
    static std::map<std::string, gguf_context_ptr> headers;
    for (const std::string &path : files) {
        if (!headers[path]) headers[path].reset(gguf_init_from_file(path.c_str(), {true, nullptr}));
        const gguf_context *header = headers[path].get();
        int64_t tensor = header ? gguf_find_tensor(header, operand.weights.c_str()) : -1;
        if (tensor < 0) continue;
        size_t start = gguf_get_data_offset(header) + gguf_get_tensor_offset(header, tensor);
        auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
        return [=](int64_t i1, int64_t i2, int64_t i3) {
            std::vector<char> row(ggml_row_size(operand.view.type, operand.view.ne[0]));
            if (!file->seekg(start + start_of_row(operand, i1, i2, i3)).read(row.data(), row.size())) throw Refusal("cannot read " + path);
            return decoded(operand.view.type, row.data(), operand.view.ne[0]);
        };
    }
    throw Refusal("no file of the model has " + operand.weights);
}

Rows rows_of_value(const Operand &operand, const Reals &reals) {
    return [&](int64_t i1, int64_t i2, int64_t i3) {
        Reals row(operand.view.ne[0]);
        for (size_t i0 = 0; i0 < row.size(); i0++) row[i0] = reals[place_of(operand, i0, i1, i2, i3)];
        return row;
    };
}

void for_each_row(const int64_t *lengths, const std::function<void(int64_t, int64_t, int64_t)> &visit) {
    for (int64_t row = 0; row < lengths[1] * lengths[2] * lengths[3]; row++) {
        visit(row % lengths[1], row / lengths[1] % lengths[2], row / lengths[1] / lengths[2]);
    }
}

double dot(const Reals &a, const Reals &b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

double number(const ggml_tensor &node, int position) {
    float value;
    memcpy(&value, &node.op_params[position], sizeof value);
    return value;
}

// `map` is given each element's position too.
Reals mapped(Reals row, const std::function<double(double, size_t)> &map) {
    for (size_t at = 0; at < row.size(); at++) row[at] = map(row[at], at);
    return row;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double gelu(double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }
double gelu_erf(double x) { return x / 2 * std::erfc(-x * M_SQRT1_2); }
double relu(double x) { return std::max(x, 0.0); }

// By ggml's name for a unary operator, or for a gated one.
const std::map<std::string, double (*)(double)> FUNCTIONS = {
    {"SILU", silu}, {"SWIGLU", silu}, {"GELU", gelu}, {"GEGLU", gelu}, {"GELU_ERF", gelu_erf}, {"GEGLU_ERF", gelu_erf},
    {"RELU", relu}, {"REGLU", relu}, {"SIGMOID", sigmoid}, {"TANH", tanh}, {"EXP", exp}, {"LOG", log}, {"SQRT", sqrt},
    {"SQR", [](double x) { return x * x; }},
};
const std::map<ggml_op, std::function<double(double, double)>> ARITHMETIC = {
    {GGML_OP_ADD, std::plus<>()}, {GGML_OP_SUB, std::minus<>()}, {GGML_OP_MUL, std::multiplies<>()}, {GGML_OP_DIV, std::divides<>()},
};

Reals normalized(Reals row, bool is_centred, double epsilon) {
    double mean = is_centred ? std::accumulate(row.begin(), row.end(), 0.0) / row.size() : 0;
    row = mapped(row, [&](double x, size_t) { return x - mean; });
    double root = std::sqrt(dot(row, row) / row.size() + epsilon);
    return mapped(row, [&](double x, size_t) { return x / root; });
}

// A `sink` takes its share of the total, and has no place in the row.
Reals softmax(Reals row, double sink) {
    double peak = std::max(sink, *std::max_element(row.begin(), row.end()));
    row = mapped(row, [&](double x, size_t) { return std::exp(x - peak); });
    double total = std::accumulate(row.begin(), row.end(), std::exp(sink - peak));
    return mapped(row, [&](double x, size_t) { return x / total; });
}

double sink_of(const Sources &sources, int slot, int64_t head) {
    return sources.count(slot) ? sources.at(slot).row(0, 0, 0)[head] : -INFINITY;
}

Reals rope(const ggml_tensor &node, const Sources &sources, Reals row, int64_t token) {
    size_t turned = node.op_params[1], mode = node.op_params[2];
    bool has_more_params = std::any_of(node.op_params + 11, std::end(node.op_params), [](int32_t param) { return param != 0; });
    if ((mode != 0 && mode != GGML_ROPE_TYPE_NEOX) || number(node, 7) != 0 || has_more_params) {
        throw Refusal("there is no reference for this form of ROPE");
    }
    Reals divisors = sources.count(2) ? sources.at(2).row(0, 0, 0) : Reals(turned / 2, 1);
    double position = sources.at(1).row(0, 0, 0)[token] * number(node, 6), gain = number(node, 8);
    for (size_t pair = 0; pair < turned / 2; pair++) {
        double angle = position * std::pow(number(node, 5), -2.0 * pair / turned) / divisors[pair];
        double &first = row[mode ? pair : 2 * pair], &second = row[mode ? pair + turned / 2 : 2 * pair + 1];
        double cosine = gain * std::cos(angle), sine = gain * std::sin(angle);
        std::tie(first, second) = std::pair(first * cosine - second * sine, first * sine + second * cosine);
    }
    return row;
}

Reals attention(const ggml_tensor &node, const Sources &sources, int64_t head, int64_t token, int64_t batch) {
    const Source &q = sources.at(0), &k = sources.at(1), &v = sources.at(2);
    auto shared = [&](const Source &cache, int64_t key) {
        return cache.row(key, head / (q.lengths[2] / cache.lengths[2]), batch / (q.lengths[3] / cache.lengths[3]));
    };
    Reals query = q.row(token, head, batch), sums(node.ne[0]);
    Reals mask = sources.count(3) ? sources.at(3).repeated(token, head, batch) : Reals(k.lengths[1]);
    auto score = [&, cap = number(node, 2)](double masked, size_t key) {
        double scaled = masked == -INFINITY ? 0 : dot(query, shared(k, key)) * number(node, 0);
        return (cap == 0 ? scaled : cap * std::tanh(scaled / cap)) + masked;
    };
    Reals weights = softmax(mapped(mask, score), sink_of(sources, 4, head));
    for (size_t key = 0; key < weights.size(); key++) {
        if (weights[key] == 0) continue;
        sums = mapped(shared(v, key), [&](double value, size_t at) { return sums[at] + weights[key] * value; });
    }
    return sums;
}

// The rows of `matrix` are decoded once for each of its matrices, since that takes longer than using them.
Rows product(const ggml_tensor &node, const Source &matrix, const Source &x) {
    if (double(ggml_nelements(&node)) * x.lengths[0] > MOST_PRODUCTS) throw Refusal("its product is too large to evaluate");
    auto results = std::make_shared<std::vector<Reals>>();
    return [=, &node](int64_t i1, int64_t i2, int64_t i3) {
        if (i1 == 0) {
            std::vector<Reals> rows;
            for (int64_t row = 0; row < node.ne[1]; row++) rows.push_back(x.row(row, i2, i3));
            results->assign(node.ne[1], Reals(node.ne[0]));
            for (int64_t column = 0; column < node.ne[0]; column++) {
                Reals weights = matrix.row(column, i2 / (node.ne[2] / matrix.lengths[2]), i3 / (node.ne[3] / matrix.lengths[3]));
                for (int64_t row = 0; row < node.ne[1]; row++) (*results)[row][column] = dot(weights, rows[row]);
            }
        }
        return (*results)[i1];
    };
}

Reals row_of_result(const ggml_tensor &node, const Sources &sources, int64_t i1, int64_t i2, int64_t i3) {
    auto x = [&] { return sources.at(0).row(i1, i2, i3); };
    bool has_alibi = (node.op == GGML_OP_SOFT_MAX || node.op == GGML_OP_FLASH_ATTN_EXT) && number(node, 1) != 0;
    if (has_alibi) throw Refusal("there is no reference for ALiBi");
    if (ARITHMETIC.count(node.op)) {
        Reals other = sources.at(1).repeated(i1, i2, i3);
        return mapped(x(), [&](double value, size_t at) { return ARITHMETIC.at(node.op)(value, other[at % other.size()]); });
    }
    if (auto found = FUNCTIONS.find(ggml_op_desc(&node)); found != FUNCTIONS.end()) {
        Reals gates = x(), factors(gates.size(), 1);
        if (node.op == GGML_OP_GLU && sources.count(1)) {
            factors = sources.at(1).row(i1, i2, i3);
        } else if (node.op == GGML_OP_GLU) {
            factors.assign(gates.begin() + node.ne[0], gates.end());
            gates.resize(node.ne[0]);
            if (node.op_params[1]) std::swap(gates, factors);
        }
        return mapped(gates, [&](double gate, size_t at) { return found->second(gate) * factors[at]; });
    }
    switch (node.op) {
    case GGML_OP_SCALE:
        return mapped(x(), [&](double value, size_t) { return value * number(node, 0) + number(node, 1); });
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM:
        return normalized(x(), node.op == GGML_OP_NORM, number(node, 0));
    case GGML_OP_SOFT_MAX: {
        Reals mask = sources.count(1) ? sources.at(1).repeated(i1, i2, i3) : Reals(node.ne[0]);
        return softmax(mapped(x(), [&](double value, size_t at) { return value * number(node, 0) + mask[at]; }), sink_of(sources, 2, i2));
    }
    case GGML_OP_ROPE:
        return rope(node, sources, x(), i2);
    case GGML_OP_FLASH_ATTN_EXT:
        return attention(node, sources, i1, i2, i3);
    case GGML_OP_GET_ROWS:
        return sources.at(0).row(sources.at(1).row(i2, i3, 0)[i1], i2, i3);
    case GGML_OP_MUL_MAT_ID: {
        Reals activations = sources.at(1).repeated(i1, i2, 0);
        int64_t expert = sources.at(2).row(i2, 0, 0)[i1];
        return mapped(Reals(node.ne[0]), [&](double, size_t column) { return dot(sources.at(0).row(column, expert, 0), activations); });
    }
    default:
        throw Refusal(std::string("there is no reference for ") + ggml_op_desc(&node));
    }
}

// The same elements, in rows of the node's length.
Rows copy(const ggml_tensor &node, const Source &source) {
    Reals all;
    for_each_row(source.lengths, [&](int64_t i1, int64_t i2, int64_t i3) {
        for (double value : source.row(i1, i2, i3)) all.push_back(value);
    });
    return [all, &node](int64_t i1, int64_t i2, int64_t i3) {
        auto start = all.begin() + ((i3 * node.ne[2] + i2) * node.ne[1] + i1) * node.ne[0];
        return Reals(start, start + node.ne[0]);
    };
}

void write_result(const Operand &result, const Sources &sources, Reals &reals) {
    const ggml_tensor &node = result.view;
    auto write = [&](const Reals &row, int64_t i1, int64_t i2, int64_t i3) {
        for (size_t i0 = 0; i0 < row.size(); i0++) reals.at(place_of(result, i0, i1, i2, i3)) = row[i0];
    };
    if (node.op == GGML_OP_SET_ROWS) {
        const Source &rows = sources.at(0), &places = sources.at(1);
        Reals own;
        return for_each_row(rows.lengths, [&](int64_t i1, int64_t i2, int64_t i3) {
            if (i1 == 0) own = places.repeated(i2, i3, 0);
            write(rows.row(i1, i2, i3), own[i1], i2, i3);
        });
    }
    Rows row = [&](int64_t i1, int64_t i2, int64_t i3) { return row_of_result(node, sources, i1, i2, i3); };
    if (node.op == GGML_OP_MUL_MAT) row = product(node, sources.at(0), sources.at(1));
    if (node.op == GGML_OP_CONT || node.op == GGML_OP_CPY || node.op == GGML_OP_DUP) row = copy(node, sources.at(0));
    for_each_row(node.ne, [&](int64_t i1, int64_t i2, int64_t i3) { write(row(i1, i2, i3), i1, i2, i3); });
}

} // namespace

std::map<size_t, Reals> evaluate(const Graph &graph, const std::vector<size_t> &positions, const Values &given,
                                 const std::vector<std::string> &files) {
    std::map<size_t, Reals> reals;
    for (size_t position : positions) {
        const Node &node = graph.nodes.at(position);
        for (size_t value : node.reads()) {
            const ggml_tensor &like = graph.values[value];
            if (!reals.count(value)) reals[value] = decoded(like.type, graph.find(value, given, {}).get(), ggml_nelements(&like));
        }
        Sources sources;
        for (const auto &[slot, source] : node.sources) {
            sources[slot] = {source.view.ne, source.weights.empty() ? rows_of_value(source, reals[source.value]) : rows_of_weights(source, files)};
        }
        Reals result = node.overwritten ? reals[*node.overwritten] : Reals(ggml_nelements(&node.result.view));
        write_result(node.result, sources, result);
        reals[node.result.value] = result;
    }
    return reals;
}
