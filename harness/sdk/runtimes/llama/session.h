// A model and its text so far, run as an application runs them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "llama-cpp.h"

// What a profile's `runtime` table may set. The defaults are llama.cpp's own, but for the threads.
struct Options {
    llama_flash_attn_type flash_attn = LLAMA_FLASH_ATTN_TYPE_AUTO;
    ggml_type cache_type = GGML_TYPE_F16;
    bool repack = true;
    int threads;

    explicit Options(const std::map<std::string, std::string> &given);
    // `trace` also sends them in a call, since a runner such as ssh does not pass the variable on.
    static Options &current();
};

struct Text {
    // The prompt is decoded at once, and each token that was generated after it by itself.
    std::vector<llama_token> prompt, generated;
};

class Session {
  public:
    Session();
    // Returns whether it had to load the weights again, so that what pointed into them is void.
    bool load(const std::string &path);
    void forget_context() { context.reset(); }
    const llama_vocab *vocabulary() const;

    // The scores of the token that follows `text`.
    std::vector<float> run(const Text &text);
    double seconds_of_last_run();
    // Shows `see` each node of the last step of `text`, before any of them is computed.
    void watch(const Text &text, const std::function<void(ggml_tensor *)> &see);

  private:
    llama_context_ptr new_context(const Text &text, llama_context_params params) const;

    llama_model_ptr model;
    std::string loaded;
    bool is_repacked = false;
    llama_context_ptr context;
    // What `context` has decoded.
    Text last;
};
