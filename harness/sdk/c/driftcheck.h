/* driftcheck.h: serves C and C++ kernels to driftcheck, over version 1 of its driver protocol.
 * C99 or C++11, with libc and POSIX or WASI only. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 *     static void absolute(dc_call *call) {
 *         my_abs(dc_input_f32(call, "x"), dc_output_f32(call, "y"), dc_input(call, "x")->count);
 *     }
 *
 *     int main(void) {
 *         dc_driver *driver = dc_open();
 *         dc_offer(driver, "mine", "abs", absolute);
 *         return dc_serve(driver);
 *     }
 *
 * No result needs checking: a function that cannot deliver ends the call, by longjmp in C and by an
 * exception in C++. One driver may mix files of both languages. WASI has neither: see dc_resume_.
 * Names that end in an underscore are private.
 */
#ifndef DRIFTCHECK_H
#define DRIFTCHECK_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef __wasi__
#include <setjmp.h>
#endif
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif
#ifdef __cpp_exceptions
#include <exception>
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "driftcheck.h hands over the protocol's bytes as they are, so it needs a little-endian target"
#endif

#define DC_NORETURN_ __attribute__((noreturn))
#define DC_PRINTF_(at) __attribute__((format(printf, at, at + 1)))

/* ---- Interface ---- */

typedef struct dc_driver dc_driver;
typedef struct dc_call dc_call;
typedef void (*dc_kernel)(dc_call *call);

/* Valid until the call ends. `data` is row-major and 64-byte aligned, and may be read (but not
 * written) for 64 bytes past its end. */
typedef struct {
    const char *name;
    const char *dtype;
    size_t rank;
    const size_t *shape;
    size_t count;
    size_t bytes;
    void *data;
} dc_tensor;

/* Takes stdout for the protocol; whatever is printed from then on goes to stderr. */
static inline dc_driver *dc_open(void);
static inline void dc_offer(dc_driver *driver, const char *kernel, const char *op, dc_kernel function);
/* Offers the function that makes the goldens of a `custom.*` op. */
static inline void dc_reference(dc_driver *driver, const char *op, dc_kernel function);
/* Adds a line to the run's record, such as a library's version. */
static inline void dc_fact(dc_driver *driver, const char *key, const char *text);
/* Names a file that the kernels read, such as weights, so that a record goes stale when it changes. */
static inline void dc_file(dc_driver *driver, const char *path);
/* Answers calls until input ends, frees the driver, and returns main's exit status. */
static inline int dc_serve(dc_driver *driver);

static inline const dc_tensor *dc_input(dc_call *call, const char *name);
static inline const dc_tensor *dc_output(dc_call *call, const char *name);
static inline bool dc_is(const dc_tensor *tensor, const char *dtype);
/* The tensor's data, declining any other dtype. dc_input_f32(call, name), dc_output_i8(call, name)
 * and their like, for every dtype, return it typed. */
static inline void *dc_data(dc_call *call, const dc_tensor *tensor, const char *dtype);

static inline bool dc_has(dc_call *call, const char *key);
/* These decline a list, such as per-axis scales. */
static inline double dc_float(dc_call *call, const char *key);
static inline int64_t dc_int(dc_call *call, const char *key);
static inline bool dc_bool(dc_call *call, const char *key);
static inline const char *dc_string(dc_call *call, const char *key);
/* Declines unless the parameter has this value. */
static inline void dc_only(dc_call *call, const char *key, const char *value);
/* A single value counts as a list of one. */
static inline size_t dc_length(dc_call *call, const char *key);
static inline double dc_float_at(dc_call *call, const char *key, size_t index);
static inline int64_t dc_int_at(dc_call *call, const char *key, size_t index);
static inline const char *dc_string_at(dc_call *call, const char *key, size_t index);

/* Aligned memory that lasts until the call ends, however it ends. */
static inline void *dc_scratch(dc_call *call, size_t bytes);

/* The op's own answer to invalid input, such as "scale_count". */
DC_NORETURN_ static inline void dc_refuse(dc_call *call, const char *kind);
/* The kernel does not handle this case. */
DC_NORETURN_ DC_PRINTF_(2) static inline void dc_decline(dc_call *call, const char *format, ...);
/* Something went wrong. */
DC_NORETURN_ DC_PRINTF_(2) static inline void dc_fail(dc_call *call, const char *format, ...);

#define DC_DTYPES_(X)                                                                                   \
    X(f16, uint16_t) X(bf16, uint16_t) X(f32, float) X(f64, double) X(f8e4m3fn, uint8_t)                \
    X(f8e5m2, uint8_t) X(i4, int8_t) X(u4, uint8_t) X(i8, int8_t) X(u8, uint8_t) X(i16, int16_t)        \
    X(u16, uint16_t) X(i32, int32_t) X(u32, uint32_t) X(i64, int64_t) X(u64, uint64_t)

#define DC_ACCESSORS_(dtype, type)                                                                      \
    static inline const type *dc_input_##dtype(dc_call *call, const char *name) {                       \
        return (const type *)dc_data(call, dc_input(call, name), #dtype);                               \
    }                                                                                                   \
    static inline type *dc_output_##dtype(dc_call *call, const char *name) {                            \
        return (type *)dc_data(call, dc_output(call, name), #dtype);                                    \
    }
DC_DTYPES_(DC_ACCESSORS_)

/* ---- Memory ---- */

enum { DC_ALIGNMENT_ = 64, DC_MARGIN_ = 64, DC_JUNK_ = 0x5A };

typedef struct {
    char *data;
    size_t size, capacity;
} dc_buffer_;

/* Blocks that are handed out in order, and kept for the next call, which then need not allocate. */
typedef struct {
    dc_buffer_ *blocks;
    size_t used, count;
} dc_pool_;

/* Ends the driver, after a fault that leaves it unable to tell where the next request starts. */
DC_NORETURN_ DC_PRINTF_(1) static inline void dc_die_(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("driftcheck.h: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

static inline size_t dc_product_(size_t a, size_t b) {
    if (b != 0 && a > SIZE_MAX / 2 / b) dc_die_("a tensor is too large for this target");
    return a * b;
}

static inline void *dc_resize_(void *memory, size_t bytes) {
    memory = realloc(memory, bytes);
    if (!memory) dc_die_("out of memory");
    return memory;
}

static inline void dc_reserve_(dc_buffer_ *buffer, size_t bytes) {
    if (bytes <= buffer->capacity) return;
    buffer->capacity = bytes > 2 * buffer->capacity ? bytes : 2 * buffer->capacity;
    buffer->data = (char *)dc_resize_(buffer->data, buffer->capacity);
}

static inline void dc_append_(dc_buffer_ *buffer, const void *data, size_t bytes) {
    dc_reserve_(buffer, buffer->size + bytes + 1);
    memcpy(buffer->data + buffer->size, data, bytes);
    buffer->size += bytes;
}

/* Appends text that must stay within one line of the protocol. */
static inline void dc_append_text_(dc_buffer_ *buffer, const char *text) {
    for (; *text; text++) dc_append_(buffer, *text == '\n' || *text == '\r' ? " " : text, 1);
}

static inline void *dc_take_(dc_pool_ *pool, size_t bytes) {
    dc_buffer_ *block;
    if (pool->used == pool->count) {
        pool->blocks = (dc_buffer_ *)dc_resize_(pool->blocks, ++pool->count * sizeof *block);
        memset(&pool->blocks[pool->used], 0, sizeof *block);
    }
    block = &pool->blocks[pool->used++];
    if (bytes > SIZE_MAX / 2) dc_die_("a tensor is too large for this target");
    dc_reserve_(block, bytes + DC_ALIGNMENT_ + DC_MARGIN_);
    return block->data + (DC_ALIGNMENT_ - (uintptr_t)block->data % DC_ALIGNMENT_);
}

/* ---- Streams ---- */

typedef struct {
    char data[65536];
    size_t next, end;
} dc_reader_;

/* After a failed read or write, whether to try again. Node.js leaves its pipes non-blocking. */
static inline bool dc_can_retry_(int fd, short event) {
    struct pollfd ready = {fd, event, 0};
    if (errno != EAGAIN) return errno == EINTR;
    poll(&ready, 1, -1);
    return true;
}

static inline size_t dc_read_some_(void *into, size_t bytes) {
    ssize_t got;
    while ((got = read(STDIN_FILENO, into, bytes)) < 0)
        if (!dc_can_retry_(STDIN_FILENO, POLLIN)) dc_die_("cannot read a request: %s", strerror(errno));
    return (size_t)got;
}

static inline int dc_read_byte_(dc_reader_ *reader) {
    if (reader->next == reader->end) {
        reader->next = 0;
        reader->end = dc_read_some_(reader->data, sizeof reader->data);
        if (reader->end == 0) return EOF;
    }
    return (unsigned char)reader->data[reader->next++];
}

static inline void dc_read_tensor_(dc_reader_ *reader, const dc_tensor *tensor) {
    size_t done = reader->end - reader->next, got;
    if (done > tensor->bytes) done = tensor->bytes;
    memcpy(tensor->data, reader->data + reader->next, done);
    reader->next += done;
    for (; done < tensor->bytes; done += got) {
        got = dc_read_some_((char *)tensor->data + done, tensor->bytes - done);
        if (got == 0) dc_die_("input ended inside tensor %s", tensor->name);
    }
}

static inline void dc_write_(int fd, const void *data, size_t bytes) {
    size_t done = 0;
    while (done < bytes) {
        ssize_t sent = write(fd, (const char *)data + done, bytes - done);
        if (sent < 0 && !dc_can_retry_(fd, POLLOUT)) dc_die_("cannot write a reply: %s", strerror(errno));
        if (sent > 0) done += (size_t)sent;
    }
}

/* ---- Requests ---- */

/* A header line of the form `<kind> <name> <value>...`. */
typedef struct {
    const char *kind, *name;
    char **values;
    size_t length;
    dc_tensor tensor; /* of an `input` or `output` line */
} dc_line_;

struct dc_call {
    dc_buffer_ header, reply;
    dc_pool_ pool;
    dc_line_ *lines;
    size_t line_count;
#ifdef __wasi__
    dc_driver *driver;
    void *stack; /* the stack pointer between calls */
#else
    jmp_buf stop; /* where C code jumps to, to end the call */
#endif
    bool catching; /* whether C++ code can throw instead */
};

static inline bool dc_equal_(const char *a, const char *b) { return strcmp(a, b) == 0; }

/* Reads up to the empty line, and returns how many lines came before it: 0 at the end of input.
 * Each line is stored as a string, with a terminator in place of its newline. */
static inline size_t dc_read_header_(dc_reader_ *reader, dc_buffer_ *header) {
    size_t lines = 0;
    int byte;
    header->size = 0;
    while ((byte = dc_read_byte_(reader)) != EOF) {
        char stored = byte == '\n' ? '\0' : (char)byte;
        if (stored == '\0') {
            if (header->size == 0) continue;
            if (header->data[header->size - 1] == '\0') return lines;
            lines++;
        }
        dc_append_(header, &stored, 1);
    }
    if (header->size != 0) dc_die_("input ended inside a request's header");
    return 0;
}

static inline void dc_percent_decode_(char *text) {
    static const char hex[] = "0123456789abcdefABCDEF";
    char *out = text;
    for (; *text; text++) {
        if (text[0] == '%' && strspn(text + 1, hex) >= 2) {
            const char digits[] = {text[1], text[2], '\0'};
            *out++ = (char)strtol(digits, NULL, 16);
            text += 2;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

/* Splits the text at its spaces, in place. */
static inline void dc_parse_line_(dc_pool_ *pool, char *text, dc_line_ *line) {
    char **words = (char **)dc_take_(pool, (strlen(text) / 2 + 2) * sizeof *words);
    size_t count = 0;
    while (*(text += strspn(text, " "))) {
        words[count++] = text;
        text += strcspn(text, " ");
        if (*text) *text++ = '\0';
    }
    line->kind = count > 0 ? words[0] : "";
    line->name = count > 1 ? words[1] : "";
    line->values = words + 2;
    line->length = count > 2 ? count - 2 : 0;
}

static inline size_t dc_element_size_(const char *name) {
#define DC_SIZE_(dtype, type) if (dc_equal_(name, #dtype)) return sizeof(type);
    DC_DTYPES_(DC_SIZE_)
    dc_die_("unknown dtype '%s'", name);
}

static inline void dc_make_tensor_(dc_pool_ *pool, dc_line_ *line) {
    dc_tensor *tensor = &line->tensor;
    size_t *shape = (size_t *)dc_take_(pool, line->length * sizeof *shape), i;
    if (line->length == 0) dc_die_("tensor %s has no dtype", line->name);
    tensor->name = line->name;
    tensor->dtype = line->values[0];
    tensor->rank = line->length - 1;
    tensor->shape = shape;
    tensor->count = 1;
    for (i = 0; i < tensor->rank; i++) {
        const char *text = line->values[i + 1];
        if (text[strspn(text, "0123456789")]) dc_die_("tensor %s has the dimension '%s'", line->name, text);
        shape[i] = strtoul(text, NULL, 10);
        tensor->count = dc_product_(tensor->count, shape[i]);
    }
    tensor->bytes = dc_product_(tensor->count, dc_element_size_(tensor->dtype));
    tensor->data = dc_take_(pool, tensor->bytes);
}

static inline bool dc_read_request_(dc_reader_ *reader, dc_call *call) {
    size_t i, j;
    int filler = DC_JUNK_;
    char *text;
    call->pool.used = call->reply.size = 0;
    call->line_count = dc_read_header_(reader, &call->header);
    call->lines = (dc_line_ *)dc_take_(&call->pool, call->line_count * sizeof *call->lines);
    for (i = 0, text = call->header.data; i < call->line_count; i++) {
        dc_line_ *line = &call->lines[i];
        char *next = text + strlen(text) + 1;
        dc_parse_line_(&call->pool, text, line);
        text = next;
        if (dc_equal_(line->kind, "param")) {
            for (j = 0; j < line->length; j++) dc_percent_decode_(line->values[j]);
        } else if (dc_equal_(line->kind, "input")) {
            dc_make_tensor_(&call->pool, line);
            dc_read_tensor_(reader, &line->tensor);
            memset((char *)line->tensor.data + line->tensor.bytes, DC_JUNK_, DC_MARGIN_);
        } else if (dc_equal_(line->kind, "output")) {
            dc_make_tensor_(&call->pool, line);
            memset((char *)line->tensor.data + line->tensor.bytes, DC_JUNK_, DC_MARGIN_);
        } else if (dc_equal_(line->kind, "filler")) {
            filler = (int)strtol(line->name, NULL, 10);
        }
    }
    for (i = 0; i < call->line_count; i++)
        if (dc_equal_(call->lines[i].kind, "output"))
            memset(call->lines[i].tensor.data, filler, call->lines[i].tensor.bytes);
    return call->line_count != 0;
}

/* ---- Ending a call ---- */

static inline void dc_set_reply_(dc_call *call, const char *status, const char *text) {
    call->reply.size = 0;
    dc_append_text_(&call->reply, status);
    dc_append_text_(&call->reply, " ");
    dc_append_text_(&call->reply, text);
}

/* The kernel and main may be in different languages, so both ways out of a kernel are always ready.
 * Only C++ can catch an exception. A C++ file therefore leaves a function that does so in this
 * variable, which is weak so that every file of the program shares it. */
#ifdef __cplusplus
extern "C" {
#endif
extern void (*dc_catcher_)(dc_kernel function, dc_call *call);
__attribute__((weak)) void (*dc_catcher_)(dc_kernel function, dc_call *call);
#ifdef __cplusplus
}
#endif

#ifdef __cpp_exceptions
struct dc_stop_ {};

static inline void dc_run_catching_(dc_kernel function, dc_call *call) {
    call->catching = true;
    try {
        function(call);
    } catch (const dc_stop_ &) {
    } catch (const std::exception &error) {
        dc_set_reply_(call, "error", error.what());
    } catch (...) {
        dc_set_reply_(call, "error", "the kernel threw something that is no std::exception");
    }
    call->catching = false;
}

__attribute__((constructor)) static void dc_share_catcher_(void) { dc_catcher_ = dc_run_catching_; }
#endif

#ifdef __wasi__
/* WASI has no longjmp, so a call that ends early never returns to the loop that made it. It takes back
 * the memory of the stack, replies, and starts a new loop, which exits at the end of input. */
DC_NORETURN_ __attribute__((noinline, unused)) static void dc_resume_(dc_driver *driver);
__asm__(".globaltype __stack_pointer, i32");
#endif

DC_NORETURN_ static inline void dc_end_(dc_call *call, const char *status, const char *text) {
    dc_set_reply_(call, status, text);
#ifdef __cpp_exceptions
    if (call->catching) throw dc_stop_();
#endif
#ifdef __wasi__
    __asm__ volatile("local.get %0\n global.set __stack_pointer" : : "r"(call->stack) : "memory");
    dc_resume_(call->driver);
#else
    longjmp(call->stop, 1);
#endif
}

/* A macro, because the arguments are walked twice: to measure the text, then to write it. */
#define DC_END_FORMATTED_(call, status, format)                                                         \
    va_list arguments;                                                                                  \
    size_t size;                                                                                        \
    char *text;                                                                                         \
    va_start(arguments, format);                                                                        \
    size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;                                           \
    va_end(arguments);                                                                                  \
    text = (char *)dc_scratch(call, size);                                                              \
    va_start(arguments, format);                                                                        \
    vsnprintf(text, size, format, arguments);                                                           \
    va_end(arguments);                                                                                  \
    dc_end_(call, status, text)

static inline void dc_refuse(dc_call *call, const char *kind) { dc_end_(call, "refused", kind); }

static inline void dc_decline(dc_call *call, const char *format, ...) {
    DC_END_FORMATTED_(call, "unsupported", format);
}

static inline void dc_fail(dc_call *call, const char *format, ...) {
    DC_END_FORMATTED_(call, "error", format);
}

/* ---- Tensors and parameters ---- */

static inline const dc_line_ *dc_find_(const dc_call *call, const char *kind, const char *name) {
    size_t i;
    for (i = 0; i < call->line_count; i++)
        if (dc_equal_(call->lines[i].kind, kind) && dc_equal_(call->lines[i].name, name))
            return &call->lines[i];
    return NULL;
}

static inline const dc_line_ *dc_get_(dc_call *call, const char *kind, const char *name) {
    const dc_line_ *line = dc_find_(call, kind, name);
    if (!line) dc_fail(call, "the request has no %s %s", kind, name);
    return line;
}

static inline void *dc_scratch(dc_call *call, size_t bytes) { return dc_take_(&call->pool, bytes); }

static inline const dc_tensor *dc_input(dc_call *call, const char *name) {
    return &dc_get_(call, "input", name)->tensor;
}

static inline const dc_tensor *dc_output(dc_call *call, const char *name) {
    return &dc_get_(call, "output", name)->tensor;
}

static inline bool dc_is(const dc_tensor *tensor, const char *dtype) {
    return dc_equal_(tensor->dtype, dtype);
}

static inline void *dc_data(dc_call *call, const dc_tensor *tensor, const char *dtype) {
    if (!dc_is(tensor, dtype))
        dc_decline(call, "%s is %s, and the kernel takes %s", tensor->name, tensor->dtype, dtype);
    return tensor->data;
}

static inline bool dc_has(dc_call *call, const char *key) { return dc_find_(call, "param", key) != NULL; }

static inline size_t dc_length(dc_call *call, const char *key) { return dc_get_(call, "param", key)->length; }

static inline const char *dc_string_at(dc_call *call, const char *key, size_t index) {
    const dc_line_ *line = dc_get_(call, "param", key);
    if (index >= line->length) dc_fail(call, "%s has no value at index %zu", key, index);
    return line->values[index];
}

static inline double dc_float_at(dc_call *call, const char *key, size_t index) {
    const char *text = dc_string_at(call, key, index);
    char *end;
    double value = strtod(text, &end);
    if (*end) dc_fail(call, "%s is '%s', not a number", key, text);
    return value;
}

static inline int64_t dc_int_at(dc_call *call, const char *key, size_t index) {
    const char *text = dc_string_at(call, key, index);
    char *end;
    int64_t value;
    errno = 0;
    value = strtoll(text, &end, 10);
    if (*end || errno) dc_fail(call, "%s is '%s', not a 64-bit integer", key, text);
    return value;
}

static inline void dc_single_(dc_call *call, const char *key) {
    size_t length = dc_length(call, key);
    if (length != 1) dc_decline(call, "%s has %zu values, and the kernel takes one", key, length);
}

static inline double dc_float(dc_call *call, const char *key) {
    dc_single_(call, key);
    return dc_float_at(call, key, 0);
}

static inline int64_t dc_int(dc_call *call, const char *key) {
    dc_single_(call, key);
    return dc_int_at(call, key, 0);
}

static inline const char *dc_string(dc_call *call, const char *key) {
    /* The empty string is written as no value at all. */
    if (dc_length(call, key) == 0) return "";
    dc_single_(call, key);
    return dc_string_at(call, key, 0);
}

static inline bool dc_bool(dc_call *call, const char *key) {
    const char *text = dc_string(call, key);
    if (!dc_equal_(text, "true") && !dc_equal_(text, "false"))
        dc_fail(call, "%s is '%s', not true or false", key, text);
    return dc_equal_(text, "true");
}

static inline void dc_only(dc_call *call, const char *key, const char *value) {
    const char *text = dc_string(call, key);
    if (!dc_equal_(text, value)) dc_decline(call, "%s is %s, and the kernel takes %s", key, text, value);
}

/* ---- Serving ---- */

typedef struct {
    char *kernel, *op;
    dc_kernel function;
} dc_offer_;

struct dc_driver {
    int protocol;
    dc_buffer_ greeting;
    dc_offer_ *offers;
    size_t offer_count;
    dc_reader_ reader;
    dc_call call;
};

static inline char *dc_copy_word_(const char *word) {
    size_t size = strlen(word) + 1;
    if (size == 1 || strpbrk(word, " \t\r\n")) dc_die_("the name '%s' must be one word", word);
    return (char *)memcpy(dc_resize_(NULL, size), word, size);
}

static inline void dc_greet_(dc_driver *driver, const char *kind, const char *name, const char *rest) {
    dc_append_text_(&driver->greeting, kind);
    dc_append_text_(&driver->greeting, " ");
    dc_append_text_(&driver->greeting, name);
    if (*rest) dc_append_text_(&driver->greeting, " ");
    dc_append_text_(&driver->greeting, rest);
    dc_append_(&driver->greeting, "\n", 1);
}

static inline dc_kernel dc_offered_(const dc_driver *driver, const char *kernel, const char *op) {
    size_t i;
    for (i = 0; i < driver->offer_count; i++)
        if (dc_equal_(driver->offers[i].kernel, kernel) && dc_equal_(driver->offers[i].op, op))
            return driver->offers[i].function;
    return NULL;
}

static inline void dc_register_(dc_driver *driver, const char *kernel, const char *op, dc_kernel function) {
    dc_offer_ offer = {dc_copy_word_(kernel), dc_copy_word_(op), function};
    if (dc_offered_(driver, kernel, op)) dc_die_("%s offers %s twice", kernel, op);
    driver->offers = (dc_offer_ *)dc_resize_(driver->offers, (driver->offer_count + 1) * sizeof offer);
    driver->offers[driver->offer_count++] = offer;
}

static inline void dc_offer(dc_driver *driver, const char *kernel, const char *op, dc_kernel function) {
    dc_register_(driver, kernel, op, function);
    dc_greet_(driver, "kernel", kernel, op);
}

static inline void dc_reference(dc_driver *driver, const char *op, dc_kernel function) {
    dc_register_(driver, "@reference", op, function);
    dc_greet_(driver, "reference", op, "");
}

static inline void dc_fact(dc_driver *driver, const char *key, const char *text) {
    char *word = dc_copy_word_(key);
    dc_greet_(driver, "fact", word, text);
    free(word);
}

static inline void dc_file(dc_driver *driver, const char *path) { dc_greet_(driver, "file", path, ""); }

static inline void dc_describe_build_(dc_driver *driver) {
#ifdef __GLIBC__
    dc_greet_(driver, "fact", "libc glibc", gnu_get_libc_version());
#endif
#ifdef __clang__
    dc_fact(driver, "compiler", "clang " __clang_version__);
#else
    dc_fact(driver, "compiler", "gcc " __VERSION__);
#endif
#if defined(__x86_64__)
    dc_greet_(driver, "target", "x86_64", "");
#elif defined(__aarch64__)
    dc_greet_(driver, "target", "aarch64", "");
#elif defined(__arm__)
    dc_greet_(driver, "target", "armv7", "");
#elif defined(__riscv) && __riscv_xlen == 64
    dc_greet_(driver, "target", "riscv64", "");
#elif defined(__i386__)
    dc_greet_(driver, "target", "i686", "");
#elif defined(__wasm32__)
    dc_greet_(driver, "target", "wasm32", "");
#endif
}

static inline dc_driver *dc_open(void) {
    /* A static constructor may have left half a line on stdout, so the greeting starts a new one. */
    static const char version[] = "\ndriftcheck 1\n";
    dc_driver *driver = (dc_driver *)dc_resize_(NULL, sizeof *driver);
    memset(driver, 0, sizeof *driver);
#ifdef __wasi__
    /* WASI cannot duplicate a descriptor, so stdout stays shared with whatever else prints. */
    fflush(stdout);
    driver->protocol = STDOUT_FILENO;
    driver->call.driver = driver;
#else
    /* No flush first: text that stdio still holds belongs on stderr too. */
    driver->protocol = dup(STDOUT_FILENO);
    if (driver->protocol < 0 || fcntl(driver->protocol, F_SETFD, FD_CLOEXEC) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        dc_die_("cannot take stdout: %s", strerror(errno));
#endif
    dc_append_(&driver->greeting, version, sizeof version - 1);
    dc_describe_build_(driver);
    dc_greet_(driver, "feature", "filler", "");
    dc_greet_(driver, "feature", "files", "");
    dc_greet_(driver, "feature", "pipelining", "");
    return driver;
}

static inline void dc_check_margins_(dc_call *call) {
    size_t i, j;
    for (i = 0; i < call->line_count; i++) {
        const dc_tensor *tensor = &call->lines[i].tensor;
        if (!dc_equal_(call->lines[i].kind, "output")) continue;
        for (j = 0; j < DC_MARGIN_; j++)
            if (((const char *)tensor->data)[tensor->bytes + j] != DC_JUNK_)
                dc_fail(call, "the kernel wrote past the end of %s", tensor->name);
    }
}

static inline void dc_dispatch_(dc_driver *driver) {
    dc_call *call = &driver->call;
    size_t i;
    for (i = 0; i < call->line_count; i++) {
        const dc_line_ *line = &call->lines[i];
        dc_kernel function;
        if (!dc_equal_(line->kind, "run") || line->length == 0) continue;
        function = dc_offered_(driver, line->name, line->values[0]);
        if (!function) dc_fail(call, "%s does not offer %s", line->name, line->values[0]);
        if (dc_catcher_) {
            dc_catcher_(function, call);
        } else {
            function(call);
        }
        if (call->reply.size == 0) dc_check_margins_(call);
        return;
    }
    dc_fail(call, "the request names no kernel and op");
}

/* Leaves the reply empty if the kernel returned. */
static inline void dc_run_(dc_driver *driver) {
    driver->call.catching = false;
#ifdef __wasi__
    dc_dispatch_(driver);
#else
    if (setjmp(driver->call.stop) == 0) dc_dispatch_(driver);
#endif
}

static inline void dc_reply_(int fd, dc_call *call) {
    bool ok = call->reply.size == 0;
    size_t i;
    /* Flushing now keeps what the kernel printed with its own trial. */
    fflush(stdout);
    if (ok) dc_append_text_(&call->reply, "ok");
    dc_append_(&call->reply, "\n\n", 2);
    dc_write_(fd, call->reply.data, call->reply.size);
    for (i = 0; ok && i < call->line_count; i++)
        if (dc_equal_(call->lines[i].kind, "output"))
            dc_write_(fd, call->lines[i].tensor.data, call->lines[i].tensor.bytes);
}

static inline void dc_close_(dc_driver *driver) {
    size_t i;
    for (i = 0; i < driver->offer_count; i++) {
        free(driver->offers[i].kernel);
        free(driver->offers[i].op);
    }
    for (i = 0; i < driver->call.pool.count; i++) free(driver->call.pool.blocks[i].data);
    free(driver->call.pool.blocks);
    free(driver->call.header.data);
    free(driver->call.reply.data);
    free(driver->offers);
    free(driver->greeting.data);
    close(driver->protocol);
    free(driver);
}

static inline void dc_answer_all_(dc_driver *driver) {
    while (dc_read_request_(&driver->reader, &driver->call)) {
        dc_run_(driver);
        dc_reply_(driver->protocol, &driver->call);
    }
    dc_close_(driver);
}

#ifdef __wasi__
static void dc_resume_(dc_driver *driver) {
    dc_reply_(driver->protocol, &driver->call);
    dc_answer_all_(driver);
    exit(0);
}
#endif

static inline int dc_serve(dc_driver *driver) {
#ifdef __cpp_exceptions
    /* A static constructor may serve before this file's own constructor has run. */
    dc_share_catcher_();
#endif
    dc_append_(&driver->greeting, "\n", 1);
    dc_write_(driver->protocol, driver->greeting.data, driver->greeting.size);
#ifdef __wasi__
    __asm__ volatile("global.get __stack_pointer\n local.set %0" : "=r"(driver->call.stack));
#endif
    dc_answer_all_(driver);
    return 0;
}

#endif
