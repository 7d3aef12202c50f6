// llama.cpp as the kernel `llama`, with the calls through which `driftcheck trace` runs a model. docs/protocol.md has them.

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "exact.h"
#include "kernels.h"
#include "refusal.h"
#include "session.h"

namespace {

namespace fs = std::filesystem;

// ONNX's numbers for the types that can cross. Any other crosses as the bytes of its rows.
const std::map<ggml_type, uint64_t> TYPE_NUMBERS = {
    {GGML_TYPE_F32, 1}, {GGML_TYPE_I32, 6}, {GGML_TYPE_I64, 7}, {GGML_TYPE_F16, 10}, {GGML_TYPE_F64, 11},
};
constexpr uint64_t BYTES = 2;

struct Output {
    ggml_tensor like;
    Bytes content;
};

// The files that the trace has sent or linked.
class Folder {
  public:
    fs::path path_of(const std::string &name) {
        if (name != fs::path(name).filename() || name == "..") throw Refusal(name + " is outside the driver's folder");
        if (root.empty()) make();
        return root / name;
    }

  private:
    void make() {
        std::string pattern = fs::temp_directory_path() / "driftcheck-XXXXXX";
        if (!mkdtemp(pattern.data())) throw fs::filesystem_error("cannot make a folder", pattern, {errno, std::generic_category()});
        root = pattern;
        // On a board it holds gigabytes of weights. This shell sees its pipe close however the driver ends.
        setenv("DRIFTCHECK_FOLDER", pattern.c_str(), 1);
        if (!popen("trap '' INT TERM HUP; exec >/dev/null 2>&1; read -r _; rm -rf -- \"$DRIFTCHECK_FOLDER\"", "w")) throw Refusal("cannot start sh");
    }

    fs::path root;
} folder;

std::optional<Session> session;
// The files of the model.
std::set<std::string> files;
// The step that is traced, and its graph for as long as that holds.
Text traced;
std::optional<Graph> graph;
std::vector<Output> outputs;

std::vector<std::string> words(dc_call *call, const char *key) {
    std::vector<std::string> all;
    for (size_t at = 0; at < dc_length(call, key); at++) all.push_back(dc_string_at(call, key, at));
    return all;
}

std::vector<size_t> numbers(dc_call *call, const char *key) {
    std::vector<size_t> all;
    for (const std::string &word : words(call, key)) all.push_back(std::stoul(word));
    return all;
}

const dc_tensor *input_at(dc_call *call, size_t position) { return dc_input(call, ("in" + std::to_string(position)).c_str()); }

std::vector<llama_token> tokens_in(dc_call *call, const dc_tensor *tensor) {
    auto *tokens = static_cast<const int64_t *>(dc_data(call, tensor, "i64"));
    auto narrowed = [](int64_t token) { return token == llama_token(token) ? llama_token(token) : LLAMA_TOKEN_NULL; };
    std::vector<llama_token> all(tensor->count);
    std::transform(tokens, tokens + tensor->count, all.begin(), narrowed);
    return all;
}

Text text_of(dc_call *call) {
    Text text;
    std::vector<std::string> names = words(call, "inputs");
    for (size_t at = 0; at < names.size(); at++) (names[at] == "input_ids" ? text.prompt : text.generated) = tokens_in(call, input_at(call, at));
    return text;
}

// Opens the file of a slot, which is `PATH,OFFSET,…`, at its offset.
std::fstream open_slot(const std::string &slot) {
    size_t comma = slot.find(',');
    std::fstream file(slot.substr(0, comma), std::ios::in | std::ios::out | std::ios::binary);
    if (!file.seekg(comma == std::string::npos ? 0 : std::stoull(slot.substr(comma + 1)))) throw Refusal("cannot open " + slot);
    file.exceptions(std::ios::failbit);
    return file;
}

void load(dc_call *call) {
    if (session->load(folder.path_of(dc_string(call, "file")))) graph.reset();
}

const Graph &traced_graph() {
    if (!graph) {
        Graph seen;
        session->watch(traced, [&](ggml_tensor *node) { seen.add(node); });
        graph = std::move(seen);
    }
    return *graph;
}

Values given_values(dc_call *call) {
    Values given;
    auto size_of = [&](size_t value) { return ggml_nbytes(&traced_graph().values.at(value)); };
    std::vector<size_t> sent = numbers(call, "inputs"), kept = numbers(call, "kept");
    for (size_t at = 0; at < sent.size(); at++) {
        const dc_tensor *input = input_at(call, at);
        if (input->bytes != size_of(sent[at])) throw Refusal("it is given a tensor of another size");
        memcpy((given[sent[at]] = allocate(input->bytes)).get(), input->data, input->bytes);
    }
    for (size_t at = 0; at < kept.size(); at++) {
        size_t size = size_of(kept[at]);
        open_slot(dc_string_at(call, "slots", at)).read((given[kept[at]] = allocate(size)).get(), size);
    }
    return given;
}

template <typename T> Output output_of(const std::vector<T> &values, ggml_type type, const int64_t *lengths) {
    Output output = {{}, allocate(values.size() * sizeof(T))};
    output.like.type = type;
    std::copy(lengths, lengths + GGML_MAX_DIMS, output.like.ne);
    std::copy(values.begin(), values.end(), reinterpret_cast<T *>(output.content.get()));
    return output;
}

size_t bytes_of(const Output &output) { return ggml_row_size(output.like.type, output.like.ne[0]) * ggml_nrows(&output.like); }

// A row for each output: its type's number, its rank, and then its shape, which has at least two axes.
void describe_outputs(dc_call *call) {
    const dc_tensor *shapes = dc_output(call, "shapes");
    auto *row = static_cast<uint64_t *>(memset(shapes->data, 0, shapes->bytes));
    if (shapes->shape[0] != outputs.size()) throw Refusal("it has other outputs than were asked for");
    for (const Output &output : outputs) {
        const ggml_tensor &like = output.like;
        int rank = std::max(2, ggml_n_dims(&like));
        row[0] = TYPE_NUMBERS.count(like.type) ? TYPE_NUMBERS.at(like.type) : BYTES;
        row[1] = rank;
        std::reverse_copy(like.ne, like.ne + rank, row + 2);
        if (row[0] == BYTES) row[1 + rank] = ggml_row_size(like.type, like.ne[0]);
        row += shapes->shape[1];
    }
}

const Output &output_named(const std::string &name) { return outputs.at(std::stoul(name.substr(strlen("out")))); }

void link_file(dc_call *call) {
    const char *path = dc_string(call, "path");
    struct stat facts;
    std::ostringstream identity;
    if (stat(path, &facts) == 0) identity << facts.st_ino << "," << facts.st_size << "," << facts.st_mtime;
    if (identity.str() != dc_string(call, "identity")) throw Refusal("this machine does not have that file");
    fs::create_symlink(path, *files.insert(folder.path_of(dc_string(call, "file"))).first);
}

void write_file(dc_call *call) {
    const dc_tensor *data = dc_input(call, "data");
    std::ofstream file(*files.insert(folder.path_of(dc_string(call, "file"))).first, dc_bool(call, "append") ? std::ios::app : std::ios::out);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.write(static_cast<const char *>(data->data), data->bytes).flush();
}

void read_file(dc_call *call) {
    const dc_tensor *data = dc_output(call, "data");
    std::fstream file = open_slot(folder.path_of(dc_string(call, "file")).string() + "," + dc_string(call, "offset"));
    file.read(static_cast<char *>(data->data), data->bytes);
}

void configure(dc_call *call) {
    std::map<std::string, std::string> given;
    for (size_t at = 0; at < dc_length(call, "keys"); at++) given[dc_string_at(call, "keys", at)] = dc_string_at(call, "values", at);
    Options::current() = Options(given);
    session->forget_context();
}

void save_graph(dc_call *call) {
    load(call);
    traced = text_of(call);
    graph.reset();
    std::string json = traced_graph().to_json();
    std::ofstream(folder.path_of(dc_string(call, "to"))) << json;
    *dc_output_u64(call, "size") = json.size();
}

void run(dc_call *call) {
    outputs.clear();
    load(call);
    if (!dc_has(call, "nodes")) {
        std::vector<float> scores = session->run(text_of(call));
        const int64_t lengths[] = {int64_t(scores.size()), 1, 1, 1};
        outputs = {output_of(scores, GGML_TYPE_F32, lengths)};
        return describe_outputs(call);
    }
    const Graph &own = traced_graph();
    std::vector<size_t> wanted = numbers(call, "outputs");
    int64_t bytes = 0;
    for (size_t value : wanted) bytes += ggml_nbytes(&own.values.at(value));
    if (dc_has(call, "memory_limit") && bytes > dc_int(call, "memory_limit")) throw Refusal("it needs more memory than it may take");
    Values results = own.run(numbers(call, "nodes"), given_values(call), wanted);
    for (size_t value : wanted) outputs.push_back({own.values[value], results[value]});
    describe_outputs(call);
}

void run_in_doubles(dc_call *call) {
    outputs.clear();
    load(call);
    auto reals = evaluate(traced_graph(), numbers(call, "nodes"), given_values(call), {files.begin(), files.end()});
    for (size_t value : numbers(call, "outputs")) outputs.push_back(output_of(reals.at(value), GGML_TYPE_F64, graph->values[value].ne));
    describe_outputs(call);
}

void time_again(dc_call *call) { *dc_output_f64(call, "seconds") = session->seconds_of_last_run(); }

void send_outputs(dc_call *call) {
    for (const std::string &name : words(call, "outputs")) {
        const dc_tensor *wanted = dc_output(call, name.c_str());
        memcpy(wanted->data, output_named(name).content.get(), std::min(wanted->bytes, bytes_of(output_named(name))));
    }
    outputs.clear();
}

void share(dc_call *call) {
    std::fstream file = open_slot(dc_string(call, "file"));
    file.exceptions(std::ios::goodbit);
    if (!file.read(static_cast<char *>(dc_output(call, "token")->data), sizeof(uint64_t))) throw Refusal("it is another file");
}

void keep(dc_call *call) {
    std::vector<std::string> names = words(call, "outputs");
    for (size_t at = 0; at < names.size(); at++) {
        const Output &output = output_named(names[at]);
        std::fstream file = open_slot(dc_string_at(call, "slots", at));
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file.write(output.content.get(), bytes_of(output)).flush();
    }
    outputs.clear();
}

// As llama.cpp's own tools read a prompt: with the token that starts a text, and with special tokens spelled out.
void tokenize(dc_call *call) {
    load(call);
    const dc_tensor *text = dc_input(call, "text");
    auto split = [&](std::vector<llama_token> &into) {
        return llama_tokenize(session->vocabulary(), static_cast<const char *>(text->data), text->bytes, into.data(), into.size(), true, true);
    };
    std::vector<llama_token> tokens;
    try {
        tokens.resize(-split(tokens));
        split(tokens);
    } catch (const std::out_of_range &) {
        throw Refusal("its tokenizer has no token for some of that text");
    }
    const int64_t lengths[] = {int64_t(tokens.size()), 1, 1, 1};
    outputs = {output_of(std::vector<int64_t>(tokens.begin(), tokens.end()), GGML_TYPE_I64, lengths)};
    describe_outputs(call);
}

void spell(dc_call *call) {
    load(call);
    const llama_vocab *vocabulary = session->vocabulary();
    llama_token token = dc_int(call, "token");
    if (token < 0 || token >= llama_vocab_n_tokens(vocabulary)) throw Refusal("it has no such token");
    const dc_tensor *text = dc_output(call, "text");
    memset(text->data, 0, text->bytes);
    *dc_output_u64(call, "length") = std::max(0, llama_token_to_piece(vocabulary, token, static_cast<char *>(text->data), text->bytes, 0, true));
    *dc_output_u8(call, "ends") = llama_vocab_is_eog(vocabulary, token);
}

} // namespace

int main() {
    dc_driver *driver = dc_open();
    // When ggml aborts, its backtrace would push its reason out of what driftcheck shows.
    setenv("GGML_NO_BACKTRACE", "1", 0);
    session.emplace();
    dc_fact(driver, KERNEL, (std::string("with ggml ") + ggml_version() + ", " + LLAMA_CPP_VERSION).c_str());
    offer_kernels(driver);
    const std::map<const char *, dc_kernel> calls = {
        {"model.link", declining<link_file>},   {"model.write", declining<write_file>},
        {"model.read", declining<read_file>},   {"model.configure", declining<configure>},
        {"model.run", declining<run>},          {"model.optimise", declining<save_graph>},
        {"model.time", declining<time_again>},  {"model.evaluate", declining<run_in_doubles>},
        {"model.share", declining<share>},      {"model.outputs", declining<send_outputs>},
        {"model.keep", declining<keep>},        {"model.tokenize", declining<tokenize>},
        {"model.spell", declining<spell>},
    };
    for (const auto &[op, function] : calls) dc_offer(driver, KERNEL, op, function);
    return dc_serve(driver);
}
