// Decodes greedily with llama.cpp, as an application would: plain_run MODEL.gguf PROMPT

#include <cstring>
#include <vector>

#include "llama.h"

// As many as `driftcheck trace` decodes.
constexpr int STEPS = 16;

int main(int, char **argv) {
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    if (!model) return 1;
    llama_context_params params = llama_context_default_params();
    params.n_ctx = 256;
    // On two cores, the driver takes one thread too.
    params.n_threads = params.n_threads_batch = 1;
    llama_context *context = llama_init_from_model(model, params);
    std::vector<llama_token> tokens(params.n_ctx);
    tokens.resize(llama_tokenize(llama_model_get_vocab(model), argv[2], strlen(argv[2]), tokens.data(), tokens.size(), true, false));
    llama_sampler *greedy = llama_sampler_init_greedy();
    for (int step = 0; step < STEPS; step++) {
        if (llama_decode(context, llama_batch_get_one(tokens.data(), tokens.size())) != 0) return 1;
        tokens = {llama_sampler_sample(greedy, context, -1)};
    }
}
