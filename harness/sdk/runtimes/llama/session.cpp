#include "session.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "nlohmann/json.hpp"
#include "refusal.h"

namespace {

// Applications split a longer prompt into batches of this size. Here it stays whole, so that it is one graph.
constexpr size_t USUAL_BATCH = 512;
constexpr size_t LONGEST_PROMPT = 4096;
// llama.cpp pads its cache to this, so a longer context gives the same results.
constexpr size_t CONTEXT_STEP = 256;

// llama.cpp tells why it fails only in its log.
std::string first_error;

[[noreturn]] void refuse(const std::string &what) {
    std::string why = first_error.substr(0, first_error.find_last_not_of('\n') + 1);
    throw Refusal("llama.cpp " + what + (why.empty() ? "" : ": " + why));
}

template <typename T> T choose(const std::string &key, const std::string &word, const std::map<std::string, T> &choices) {
    if (choices.count(word)) return choices.at(word);
    std::string known;
    for (const auto &choice : choices) known += (known.empty() ? "" : ", ") + choice.first;
    throw Refusal(key + " is '" + word + "', and not one of " + known);
}

void decode(llama_context *context, std::vector<llama_token> tokens) {
    first_error.clear();
    if (llama_decode(context, llama_batch_get_one(tokens.data(), tokens.size())) != 0) refuse("cannot decode");
}

// The tokens of each call of llama_decode.
std::vector<std::vector<llama_token>> steps_of(const Text &text) {
    std::vector<std::vector<llama_token>> steps = {text.prompt};
    for (llama_token token : text.generated) steps.push_back({token});
    return steps;
}

size_t length_of(const Text &text) { return text.prompt.size() + text.generated.size(); }

} // namespace

Options::Options(const std::map<std::string, std::string> &given) {
    // Two profiles run at once.
    threads = std::max(1u, std::thread::hardware_concurrency() / 2);
    for (const auto &[key, word] : given) {
        if (key == "flash_attn") {
            flash_attn = choose<llama_flash_attn_type>(
                key, word,
                {{"auto", LLAMA_FLASH_ATTN_TYPE_AUTO}, {"on", LLAMA_FLASH_ATTN_TYPE_ENABLED}, {"off", LLAMA_FLASH_ATTN_TYPE_DISABLED}});
        } else if (key == "cache_type") {
            cache_type = choose<ggml_type>(
                key, word,
                {{"f32", GGML_TYPE_F32}, {"f16", GGML_TYPE_F16}, {"bf16", GGML_TYPE_BF16}, {"q8_0", GGML_TYPE_Q8_0}, {"q4_0", GGML_TYPE_Q4_0}});
        } else if (key == "repack") {
            repack = choose<bool>(key, word, {{"on", true}, {"off", false}});
        } else if (key == "threads") {
            threads = atoi(word.c_str());
            if (threads < 1 || threads > GGML_MAX_N_THREADS || std::to_string(threads) != word) {
                throw Refusal("threads is '" + word + "', and not a number from 1 to " + std::to_string(GGML_MAX_N_THREADS));
            }
        } else {
            throw Refusal("llama.cpp has no option `" + key + "`; give flash_attn, cache_type, repack or threads");
        }
    }
}

Options &Options::current() {
    const char *json = getenv("DRIFTCHECK_RUNTIME");
    static Options options(nlohmann::json::parse(json ? json : "{}").get<std::map<std::string, std::string>>());
    return options;
}

Session::Session() {
    auto keep_error = [](ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR && first_error.empty()) first_error = text;
    };
    llama_log_set(keep_error, nullptr);
    llama_backend_init();
}

bool Session::load(const std::string &path) {
    bool repack = Options::current().repack;
    if (model && path == loaded && repack == is_repacked) return false;
    context.reset();
    model.reset();
    llama_model_params params = llama_model_default_params();
    params.use_extra_bufts = is_repacked = repack;
    first_error.clear();
    model.reset(llama_model_load_from_file(path.c_str(), params));
    if (!model) refuse("cannot load it");
    loaded = path;
    return true;
}

const llama_vocab *Session::vocabulary() const {
    const llama_vocab *vocabulary = llama_model_get_vocab(model.get());
    if (llama_vocab_type(vocabulary) == LLAMA_VOCAB_TYPE_NONE) throw Refusal("it has no tokenizer");
    return vocabulary;
}

llama_context_ptr Session::new_context(const Text &text, llama_context_params params) const {
    if (llama_model_has_encoder(model.get())) throw Refusal("it has an encoder, and only decoders are traced");
    if (text.prompt.empty() || text.prompt.size() > LONGEST_PROMPT) {
        throw Refusal("its prompt has " + std::to_string(text.prompt.size()) + " tokens, and may have 1 to " + std::to_string(LONGEST_PROMPT));
    }
    const Options &options = Options::current();
    params.n_ctx = (length_of(text) / CONTEXT_STEP + 1) * CONTEXT_STEP;
    params.n_batch = params.n_ubatch = std::max(USUAL_BATCH, text.prompt.size());
    params.n_threads = params.n_threads_batch = options.threads;
    params.flash_attn_type = options.flash_attn;
    params.type_k = params.type_v = options.cache_type;
    first_error.clear();
    llama_context_ptr made(llama_init_from_model(model.get(), params));
    if (!made) refuse("cannot make a context");
    if (!llama_get_memory(made.get())) throw Refusal("it gives embeddings, and only models that give the next token are traced");
    return made;
}

std::vector<float> Session::run(const Text &text) {
    auto steps = steps_of(text);
    bool has_room = context && length_of(text) <= llama_n_ctx(context.get()) && text.prompt.size() == last.prompt.size();
    bool goes_on = has_room && steps_of(last) == decltype(steps)(steps.begin(), steps.end() - 1);
    last = {};
    if (goes_on) {
        steps.erase(steps.begin(), steps.end() - 1);
    } else if (has_room && !text.prompt.empty()) {
        llama_memory_clear(llama_get_memory(context.get()), true);
    } else {
        context.reset();
        context = new_context(text, llama_context_default_params());
    }
    for (const auto &step : steps) decode(context.get(), step);
    const float *scores = llama_get_logits_ith(context.get(), -1);
    if (!scores) refuse("gives no scores");
    last = text;
    return {scores, scores + llama_vocab_n_tokens(llama_model_get_vocab(model.get()))};
}

double Session::seconds_of_last_run() {
    if (!context) throw Refusal("no whole model has been run");
    auto start = std::chrono::steady_clock::now();
    run(Text(last));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Session::watch(const Text &text, const std::function<void(ggml_tensor *)> &see) {
    context.reset();
    std::function<void(ggml_tensor *)> watcher;
    llama_context_params params = llama_context_default_params();
    params.cb_eval_user_data = &watcher;
    // The scheduler asks about every node until one is wanted, and only then computes.
    params.cb_eval = [](ggml_tensor *node, bool, void *data) {
        if (auto &see = *static_cast<decltype(watcher) *>(data)) see(node);
        return false;
    };
    llama_context_ptr watched = new_context(text, params);
    auto steps = steps_of(text);
    for (size_t step = 0; step + 1 < steps.size(); step++) decode(watched.get(), steps[step]);
    watcher = see;
    // The results are not needed, since the trace computes each node itself.
    llama_set_abort_callback(watched.get(), [](void *) { return true; }, nullptr);
    llama_decode(watched.get(), llama_batch_get_one(steps.back().data(), steps.back().size()));
}
