/* driftcheck.h: serves C and C++ kernels to driftcheck, over version 1 of its driver protocol.
 * C99 or C++11, with libc, on POSIX, WASI or bare metal. SPDX-License-Identifier: MIT OR Apache-2.0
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

/* Define this yourself for any other board with no operating system. See dc_board. */
#if !defined(DC_BARE_METAL) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define DC_BARE_METAL 1
#endif
#if !defined(DC_BARE_METAL) && !defined(__wasi__)
#define DC_POSIX_ 1
#endif

/* Guard pages need sigaction, which strict ISO C hides. If another header came first, they are left out. */
#if defined(__STRICT_ANSI__) && !defined(_POSIX_C_SOURCE) && !defined(__APPLE__) && defined(DC_POSIX_)
#define _POSIX_C_SOURCE 200809L
#endif

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef DC_BARE_METAL
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#endif
#ifndef __wasi__
#include <setjmp.h>
#endif
#ifdef DC_POSIX_
#include <signal.h>
#include <sys/mman.h>
#ifdef SA_SIGINFO
#define DC_GUARD_PAGES_ 1
#endif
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

/* Valid until the call ends. `data` is row-major. Unless the kernel declares more, it is aligned only
 * to its element, and nothing outside it may be read. */
typedef struct {
    const char *name;
    const char *dtype;
    size_t rank;
    const size_t *shape;
    size_t count;
    size_t bytes;
    void *data;
} dc_tensor;

#ifdef DC_BARE_METAL
/* How a driver talks, and where it keeps a call. What is left NULL is stdin, stdout, or 32 KB of the heap. */
typedef struct {
    /* Waits for all of the bytes. It returns false if the input has ended. */
    bool (*read)(void *into, size_t bytes);
    void (*write)(const void *data, size_t bytes);
    /* A case that does not fit is declined. Each tensor is held twice. */
    void *memory;
    size_t memory_bytes;
} dc_board;

/* If the program has this function, dc_open calls it on a board that is all NULL. */
#ifdef __cplusplus
extern "C"
#endif
__attribute__((weak)) void dc_describe_board(dc_board *board);
#endif

/* Takes stdout for the protocol; whatever is printed from then on goes to stderr. */
static inline dc_driver *dc_open(void);
static inline void dc_offer(dc_driver *driver, const char *kernel, const char *op, dc_kernel function);
/* Offers the function that makes the goldens of a `custom.*` op. */
static inline void dc_reference(dc_driver *driver, const char *op, dc_kernel function);
/* Declares that the kernel which was offered last needs each tensor aligned to `bytes`, a power of two. */
static inline void dc_alignment(dc_driver *driver, size_t bytes);
/* Declares that it may read `bytes` past the end of a tensor. Its results must not depend on them. */
static inline void dc_over_read(dc_driver *driver, size_t bytes);
/* Adds a line to the run's record, such as a library's version. */
static inline void dc_fact(dc_driver *driver, const char *key, const char *text);
/* Names a file that the kernels read, such as weights, so that a record goes stale when it changes. */
static inline void dc_file(dc_driver *driver, const char *path);
/* Answers calls until input ends, frees the driver, and returns main's exit status. */
static inline int dc_serve(dc_driver *driver);

static inline const dc_tensor *dc_input(dc_call *call, const char *name);
static inline const dc_tensor *dc_output(dc_call *call, const char *name);
/* Whether the case gives an optional input, such as "bias". */
static inline bool dc_has_input(dc_call *call, const char *name);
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
/* `count` values, such as a multiplier for each channel. A single value is repeated. */
static inline int32_t *dc_int32s(dc_call *call, const char *key, size_t count);

/* How many threads to use. It is 1, unless the profile's `threads` lists other counts. */
static inline int dc_threads(const dc_call *call);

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

#ifdef DC_BARE_METAL
/* The board's memory, which is handed out in order. */
typedef struct {
    char *memory;
    size_t used, size;
} dc_pool_;
#else
/* Blocks that are handed out in order, and kept for the next call, which then need not allocate. */
typedef struct {
    dc_buffer_ *blocks;
    size_t used, count;
} dc_pool_;
#endif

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

/* It returns NULL only on a board. */
static inline void *dc_try_to_take_(dc_pool_ *pool, size_t bytes, size_t alignment) {
#ifdef DC_BARE_METAL
    size_t start = pool->used + (0 - (uintptr_t)(pool->memory + pool->used)) % alignment;
    if (start > pool->size || bytes > pool->size - start) return NULL;
    pool->used = start + bytes;
    return pool->memory + start;
#else
    dc_buffer_ *block;
    if (pool->used == pool->count) {
        pool->blocks = (dc_buffer_ *)dc_resize_(pool->blocks, ++pool->count * sizeof *block);
        memset(&pool->blocks[pool->used], 0, sizeof *block);
    }
    block = &pool->blocks[pool->used++];
    if (bytes > SIZE_MAX / 2) dc_die_("a tensor is too large for this target");
    dc_reserve_(block, bytes + alignment + DC_MARGIN_);
    return block->data + (alignment - (uintptr_t)block->data % alignment);
#endif
}

/* For what a request needs before it can even be declined. */
static inline void *dc_take_(dc_pool_ *pool, size_t bytes) {
    void *memory = dc_try_to_take_(pool, bytes, sizeof(uint64_t));
    if (!memory) dc_die_("the board's memory is too small to read a request");
    return memory;
}

/* ---- Guard pages ---- */

/* DC_GUARD_ is a whole number of pages on every system. No more than DC_MOST_ bytes can be declared. */
#ifdef DC_BARE_METAL
enum { DC_GUARD_ = 64, DC_MOST_ = 64, DC_WATCHED_ = 64 };
#else
enum { DC_GUARD_ = 1 << 16, DC_MOST_ = 4096, DC_WATCHED_ = 256 };
#endif

/* Memory between two guards. A kernel that touches one is not ended: the fault's handler notes the
 * touch and opens the guard, so that the reply can say which tensor it was. */
typedef struct {
    char *block, *data;
    size_t size;
    volatile int touched[2];
} dc_region_;

static inline char *dc_guard_(const dc_region_ *region, int side) {
    return side ? region->data + region->size : region->data - DC_GUARD_;
}

static inline void dc_protect_(const dc_region_ *region, int side, bool is_closed) {
#ifdef DC_GUARD_PAGES_
    mprotect(dc_guard_(region, side), DC_GUARD_, is_closed ? PROT_NONE : PROT_READ | PROT_WRITE);
#else
    (void)region, (void)side, (void)is_closed;
#endif
}

static inline void dc_close_guard_(dc_region_ *region, int side) {
    memset(dc_guard_(region, side), DC_JUNK_, DC_GUARD_);
    dc_protect_(region, side, true);
    region->touched[side] = 0;
}

#ifdef DC_BARE_METAL
static inline void dc_fit_region_(dc_call *call, dc_region_ *region, size_t bytes) {
    region->size = (bytes / DC_GUARD_ + 1) * DC_GUARD_;
    region->data = (char *)dc_scratch(call, region->size + 2 * DC_GUARD_) + DC_GUARD_;
    dc_close_guard_(region, 0);
    dc_close_guard_(region, 1);
}
#else
static inline void dc_free_region_(dc_region_ *region) {
    if (!region->block) return;
    dc_protect_(region, 0, false);
    dc_protect_(region, 1, false);
    free(region->block);
}

static inline void dc_fit_region_(dc_call *call, dc_region_ *region, size_t bytes) {
    (void)call;
    if (bytes <= region->size) return;
    dc_free_region_(region);
    region->size = (bytes / DC_GUARD_ + 1) * DC_GUARD_;
    region->block = (char *)dc_resize_(NULL, region->size + 3 * DC_GUARD_);
    region->data = region->block + (2 * DC_GUARD_ - (uintptr_t)region->block % DC_GUARD_);
    dc_close_guard_(region, 0);
    dc_close_guard_(region, 1);
}
#endif

static inline bool dc_is_all_(const char *bytes, size_t count, int filler) {
    return count == 0 || (bytes[0] == (char)filler && memcmp(bytes, bytes + 1, count - 1) == 0);
}

/* ---- The floating-point mode ---- */

/* <fenv.h> would need libm, so this reads the control registers itself. */
typedef struct {
    uint64_t wide;
    uint32_t word;
    uint16_t x87;
    unsigned rounding, flushing;
} dc_mode_;

static inline dc_mode_ dc_read_mode_(void) {
    volatile float one = 1, tiny = 1e-10f, subnormal = 1e-40f, above, below, kept;
    dc_mode_ mode = {0, 0, 0, 0, 0};
    above = one + tiny;
    below = one - tiny;
    kept = subnormal * one;
    mode.rounding = (above > one) + 2u * (below < one);
    mode.flushing = !(kept > 0);
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("fnstcw %0\n stmxcsr %1" : "=m"(mode.x87), "=m"(mode.word));
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode.wide));
#elif defined(__ARM_FP)
    __asm__ volatile("vmrs %0, fpscr" : "=r"(mode.word));
#elif defined(__riscv_flen)
    __asm__ volatile("frrm %0" : "=r"(mode.word));
#endif
    return mode;
}

static inline void dc_write_mode_(const dc_mode_ *mode) {
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("fldcw %0\n ldmxcsr %1" : : "m"(mode->x87), "m"(mode->word));
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode->wide));
#elif defined(__ARM_FP)
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode->word));
#elif defined(__riscv_flen)
    __asm__ volatile("fsrm %0" : : "r"(mode->word));
#else
    (void)mode;
#endif
}

/* ---- Streams ---- */

#ifdef DC_BARE_METAL
typedef struct {
    dc_board board;
    FILE *out;
} dc_stream_;

static inline bool dc_read_all_(dc_stream_ *stream, void *into, size_t bytes) {
    return stream->board.read ? stream->board.read(into, bytes) : fread(into, 1, bytes, stdin) == bytes;
}

static inline int dc_read_byte_(dc_stream_ *stream) {
    unsigned char byte;
    return dc_read_all_(stream, &byte, 1) ? byte : EOF;
}

/* With no place to go, the bytes are passed over. */
static inline void dc_read_tensor_(dc_stream_ *stream, const dc_tensor *tensor, char *into) {
    char spare[256];
    size_t left, step;
    for (left = tensor->bytes; left > 0; left -= step) {
        step = into || left < sizeof spare ? left : sizeof spare;
        if (!dc_read_all_(stream, into ? into : spare, step)) dc_die_("input ended inside tensor %s", tensor->name);
    }
}

static inline void dc_write_(dc_stream_ *stream, const void *data, size_t bytes) {
    if (stream->board.write) {
        stream->board.write(data, bytes);
    } else if (fwrite(data, 1, bytes, stream->out) != bytes || fflush(stream->out) != 0) {
        dc_die_("cannot write a reply");
    }
}
#else
typedef struct {
    int out;
    char data[65536];
    size_t next, end;
} dc_stream_;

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

static inline int dc_read_byte_(dc_stream_ *stream) {
    if (stream->next == stream->end) {
        stream->next = 0;
        stream->end = dc_read_some_(stream->data, sizeof stream->data);
        if (stream->end == 0) return EOF;
    }
    return (unsigned char)stream->data[stream->next++];
}

static inline void dc_read_tensor_(dc_stream_ *stream, const dc_tensor *tensor, char *into) {
    size_t done = stream->end - stream->next, got;
    if (done > tensor->bytes) done = tensor->bytes;
    memcpy(into, stream->data + stream->next, done);
    stream->next += done;
    for (; done < tensor->bytes; done += got) {
        got = dc_read_some_(into + done, tensor->bytes - done);
        if (got == 0) dc_die_("input ended inside tensor %s", tensor->name);
    }
}

static inline void dc_write_(dc_stream_ *stream, const void *data, size_t bytes) {
    size_t done = 0;
    while (done < bytes) {
        ssize_t sent = write(stream->out, (const char *)data + done, bytes - done);
        if (sent < 0 && !dc_can_retry_(stream->out, POLLOUT)) dc_die_("cannot write a reply: %s", strerror(errno));
        if (sent > 0) done += (size_t)sent;
    }
}
#endif

/* ---- Requests ---- */

/* A header line of the form `<kind> <name> <value>...`. */
typedef struct {
    const char *kind, *name;
    char **values;
    size_t length;
    bool is_asked; /* for an `extra` line: whether the kernel has asked for one of its names */
    /* The rest is for an `input` or `output` line. */
    dc_tensor tensor;
    char *kept; /* an input as it was sent, or an output as the first call left it */
    dc_region_ *region;
} dc_line_;

typedef struct {
    const char *placement;
    size_t room;
    int around, filler, threads;
} dc_surrounding_;

typedef struct {
    char *kernel, *op;
    dc_kernel function;
    size_t alignment, over_read;
} dc_offer_;

struct dc_call {
    dc_buffer_ header, reply;
    dc_pool_ pool;
    dc_line_ *lines;
    size_t line_count;
    dc_region_ *regions; /* one for each tensor, which later calls use again */
    size_t region_count;
    dc_surrounding_ *surroundings;
    size_t surrounding_count, turn;
    const dc_offer_ *offer;
    dc_mode_ mode; /* as it was before the kernel ran */
#ifdef __wasi__
    dc_driver *driver;
    void *stack; /* the stack pointer between calls */
#else
    jmp_buf stop; /* where C code jumps to, to end the call */
#endif
    bool catching; /* whether C++ code can throw instead */
    bool is_marked;
    bool is_too_large; /* for the board's memory */
};

static inline bool dc_equal_(const char *a, const char *b) { return strcmp(a, b) == 0; }

/* On a board the header comes first in the pool, and may take an eighth of it, as its words take more. */
static inline void dc_keep_in_header_(dc_call *call, size_t line_start, char byte) {
#ifdef DC_BARE_METAL
    dc_buffer_ *header = &call->header;
    size_t length = header->size - line_start;
    if (byte && header->size > call->pool.size / 8 && length > 5 && memcmp(header->data + line_start, "param ", 6) == 0) {
        call->is_too_large = true;
        return;
    }
    if (header->size == call->pool.size) dc_die_("the board's memory is too small to read a request");
    header->data[header->size++] = byte;
    call->pool.used = header->size;
#else
    (void)line_start;
    dc_append_(&call->header, &byte, 1);
#endif
}

/* Reads up to the empty line, and returns how many lines came before it: 0 at the end of input.
 * Each line is stored as a string, with a terminator in place of its newline. */
static inline size_t dc_read_header_(dc_stream_ *stream, dc_call *call) {
    dc_buffer_ *header = &call->header;
    size_t lines = 0, line_start = 0;
    int byte;
    header->size = 0;
    while ((byte = dc_read_byte_(stream)) != EOF) {
        char stored = byte == '\n' ? '\0' : (char)byte;
        if (stored == '\0') {
            if (header->size == 0) continue;
            if (header->data[header->size - 1] == '\0') return lines;
            lines++;
        }
        dc_keep_in_header_(call, line_start, stored);
        if (stored == '\0') line_start = header->size;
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
    line->is_asked = false;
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
}

static inline bool dc_is_tensor_(const dc_line_ *line) { return line->region != NULL; }
static inline bool dc_is_output_(const dc_line_ *line) { return dc_equal_(line->kind, "output"); }

/* Gives each `input` and `output` line a region. */
static inline void dc_share_regions_(dc_call *call) {
    size_t i, used = 0;
    if (call->region_count < call->line_count) {
        call->regions = (dc_region_ *)dc_resize_(call->regions, call->line_count * sizeof *call->regions);
        memset(call->regions + call->region_count, 0, (call->line_count - call->region_count) * sizeof *call->regions);
        call->region_count = call->line_count;
    }
    for (i = 0; i < call->line_count; i++) {
        dc_line_ *line = &call->lines[i];
        line->region = dc_is_output_(line) || dc_equal_(line->kind, "input") ? &call->regions[used++] : NULL;
    }
}

static inline dc_surrounding_ dc_parse_surrounding_(const dc_line_ *line) {
    dc_surrounding_ surrounding;
    if (line->length < 4) dc_die_("a surrounding has too few words");
    surrounding.placement = line->name;
    surrounding.room = strtoul(line->values[0], NULL, 10);
    if (surrounding.room > DC_MOST_) surrounding.room = DC_MOST_;
    surrounding.around = (int)strtol(line->values[1], NULL, 10);
    surrounding.filler = (int)strtol(line->values[2], NULL, 10);
    surrounding.threads = (int)strtol(line->values[3], NULL, 10);
    return surrounding;
}

static inline bool dc_read_request_(dc_stream_ *stream, dc_call *call) {
    dc_surrounding_ usual = {"start", 0, DC_JUNK_, DC_JUNK_, 1};
    size_t i, j;
    char *text;
    call->pool.used = call->surrounding_count = 0;
    call->is_marked = call->is_too_large = false;
    call->line_count = dc_read_header_(stream, call);
    call->lines = (dc_line_ *)dc_take_(&call->pool, call->line_count * sizeof *call->lines);
    call->surroundings = (dc_surrounding_ *)dc_take_(&call->pool, (call->line_count + 1) * sizeof usual);
    for (i = 0, text = call->header.data; i < call->line_count; i++) {
        dc_line_ *line = &call->lines[i];
        char *next = text + strlen(text) + 1;
        dc_parse_line_(&call->pool, text, line);
        text = next;
        if (dc_equal_(line->kind, "param")) {
            for (j = 0; j < line->length; j++) dc_percent_decode_(line->values[j]);
        } else if (dc_equal_(line->kind, "input") || dc_is_output_(line)) {
            dc_make_tensor_(&call->pool, line);
        } else if (dc_equal_(line->kind, "filler")) {
            usual.filler = (int)strtol(line->name, NULL, 10);
        } else if (dc_equal_(line->kind, "mark")) {
            call->is_marked = true;
        } else if (dc_equal_(line->kind, "surrounding")) {
            call->surroundings[call->surrounding_count++] = dc_parse_surrounding_(line);
        }
    }
    if (call->surrounding_count == 0) call->surroundings[call->surrounding_count++] = usual;
    dc_share_regions_(call);
    for (i = 0; i < call->line_count; i++) {
        dc_line_ *line = &call->lines[i];
        if (!dc_is_tensor_(line)) continue;
        line->kept = (char *)dc_try_to_take_(&call->pool, line->tensor.bytes, 1);
        call->is_too_large |= !line->kept;
        if (!dc_is_output_(line)) dc_read_tensor_(stream, &line->tensor, line->kept);
    }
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

static inline void dc_note_asked_(dc_call *call, const char *name) {
    size_t i, j;
    for (i = 0; i < call->line_count; i++) {
        dc_line_ *line = &call->lines[i];
        if (!dc_equal_(line->kind, "extra")) continue;
        line->is_asked |= dc_equal_(line->name, name);
        for (j = 0; j < line->length; j++) line->is_asked |= dc_equal_(line->values[j], name);
    }
}

/* A kernel that never asked for an extra has computed something else, or failed for want of it. */
static inline void dc_decline_if_unasked_(dc_call *call) {
    size_t i;
    if (!call->offer || (call->reply.size != 0 && call->reply.data[0] != 'e')) return;
    for (i = 0; i < call->line_count; i++) {
        if (!dc_equal_(call->lines[i].kind, "extra") || call->lines[i].is_asked) continue;
        dc_set_reply_(call, "unsupported", "the case has `");
        dc_append_text_(&call->reply, call->lines[i].name);
        dc_append_text_(&call->reply, "`, and the kernel never asked for that");
        return;
    }
}

static inline const dc_line_ *dc_find_(dc_call *call, const char *kind, const char *name) {
    size_t i;
    dc_note_asked_(call, name);
    for (i = 0; i < call->line_count; i++)
        if (dc_equal_(call->lines[i].kind, kind) && dc_equal_(call->lines[i].name, name))
            return &call->lines[i];
    return NULL;
}

/* Whether `key` is the scale or the zero point of one of the case's tensors. */
static inline bool dc_is_quantization_(const dc_call *call, const char *key) {
    const char *dot = strrchr(key, '.');
    size_t i, length = dot ? (size_t)(dot - key) : 0;
    if (!dot || !(dc_equal_(dot, ".scale") || dc_equal_(dot, ".zero_point"))) return false;
    for (i = 0; i < call->line_count; i++) {
        const dc_line_ *line = &call->lines[i];
        if (dc_is_tensor_(line) && strlen(line->name) == length && memcmp(line->name, key, length) == 0) return true;
    }
    return length == 6 && memcmp(key, "output", 6) == 0;
}

static inline const dc_line_ *dc_get_(dc_call *call, const char *kind, const char *name) {
    const dc_line_ *line = dc_find_(call, kind, name);
    if (!line && dc_is_quantization_(call, name)) dc_decline(call, "the case has no `%s`, and the kernel takes one", name);
    if (!line) dc_fail(call, "the request has no %s %s", kind, name);
    return line;
}

/* Some tensors may have no place yet, so their surroundings are left unchecked. */
DC_NORETURN_ static inline void dc_decline_as_too_large_(dc_call *call) {
    call->offer = NULL;
    dc_end_(call, "unsupported", "the case does not fit in the board's memory");
}

static inline void *dc_scratch(dc_call *call, size_t bytes) {
    void *memory = dc_try_to_take_(&call->pool, bytes, DC_ALIGNMENT_);
    if (!memory) dc_decline_as_too_large_(call);
    return memory;
}

static inline int dc_threads(const dc_call *call) { return call->surroundings[call->turn].threads; }

static inline const dc_tensor *dc_input(dc_call *call, const char *name) {
    return &dc_get_(call, "input", name)->tensor;
}

static inline const dc_tensor *dc_output(dc_call *call, const char *name) {
    return &dc_get_(call, "output", name)->tensor;
}

static inline bool dc_has_input(dc_call *call, const char *name) { return dc_find_(call, "input", name) != NULL; }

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
    if (index >= line->length) dc_fail(call, "%s has no value at index %lu", key, (unsigned long)index);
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

static inline int32_t *dc_int32s(dc_call *call, const char *key, size_t count) {
    int32_t *values = (int32_t *)dc_scratch(call, dc_product_(count, sizeof *values));
    size_t length = dc_length(call, key), i;
    if (length != 1 && length != count) dc_decline(call, "%s has %lu values", key, (unsigned long)length);
    for (i = 0; i < count; i++) {
        int64_t value = dc_int_at(call, key, i % length);
        if (value != (int32_t)value) dc_decline(call, "%s has a value beyond 32 bits", key);
        values[i] = (int32_t)value;
    }
    return values;
}

static inline void dc_single_(dc_call *call, const char *key) {
    size_t length = dc_length(call, key);
    if (length != 1) dc_decline(call, "%s has %lu values, and the kernel takes one", key, (unsigned long)length);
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

/* ---- Surroundings ---- */

/* The bytes on one side of a tensor that are filled and checked. The guards catch what goes further. */
static inline char *dc_margin_(const dc_call *call, const dc_line_ *line, int side, size_t *bytes) {
    char *start = (char *)line->tensor.data, *end = start + line->tensor.bytes;
    size_t room = (size_t)(side ? dc_guard_(line->region, 1) - end : start - line->region->data);
    size_t wanted = DC_WATCHED_ + (side ? call->offer->over_read : 0);
    *bytes = room < wanted ? room : wanted;
    return side ? end : start - *bytes;
}

static inline void dc_place_(dc_call *call, dc_line_ *line) {
    const dc_surrounding_ *surrounding = &call->surroundings[call->turn];
    dc_tensor *tensor = &line->tensor;
    size_t unit = dc_element_size_(tensor->dtype), start = 0, shifted, bytes;
    int side;
    if (unit < call->offer->alignment) unit = call->offer->alignment;
    /* No two tensors are shifted alike. */
    shifted = DC_MOST_ + unit * (2 * (size_t)(line->region - call->regions) + 1);
    dc_fit_region_(call, line->region, shifted + tensor->bytes + 2 * DC_MOST_ + DC_WATCHED_);
    if (dc_equal_(surrounding->placement, "shifted")) start = shifted;
    if (dc_equal_(surrounding->placement, "end"))
        start = (line->region->size - call->offer->over_read - surrounding->room - tensor->bytes) / unit * unit;
    tensor->data = line->region->data + start;
    for (side = 0; side < 2; side++) {
        char *margin = dc_margin_(call, line, side, &bytes);
        memset(margin, surrounding->around, bytes);
    }
    if (dc_is_output_(line)) {
        memset(tensor->data, surrounding->filler, tensor->bytes);
    } else {
        memcpy(tensor->data, line->kept, tensor->bytes);
    }
}

static inline void dc_add_breach_(dc_call *call, const char *deed, const char *name, const char *where) {
    const char *words[] = {"breach ", deed, " ", name, *where ? " " : "", where};
    size_t i;
    dc_append_(&call->reply, "\n", 1);
    for (i = 0; i < sizeof words / sizeof *words; i++) dc_append_text_(&call->reply, words[i]);
}

static inline void dc_check_tensor_(dc_call *call, const dc_line_ *line) {
    static const char *const sides[] = {"before", "after"};
    const dc_tensor *tensor = &line->tensor;
    size_t bytes;
    int side;
    for (side = 0; side < 2; side++) {
        const char *margin = dc_margin_(call, line, side, &bytes);
        bool is_written = !dc_is_all_(margin, bytes, call->surroundings[call->turn].around);
        bool is_touched = line->region->touched[side];
#ifndef DC_GUARD_PAGES_
        is_written |= !dc_is_all_(dc_guard_(line->region, side) + (side ? 0 : DC_GUARD_ - DC_WATCHED_), DC_WATCHED_, DC_JUNK_);
#endif
        is_written |= is_touched && !dc_is_all_(dc_guard_(line->region, side), DC_GUARD_, DC_JUNK_);
        if (!is_written && !is_touched) continue;
        dc_add_breach_(call, is_written ? "write" : "read", tensor->name, sides[side]);
        dc_protect_(line->region, side, false);
        dc_close_guard_(line->region, side);
    }
    if (!dc_is_output_(line) && memcmp(tensor->data, line->kept, tensor->bytes) != 0)
        dc_add_breach_(call, "write", tensor->name, "inside");
}

/* Adds a line to the reply for each thing that the kernel should have left alone, and mends it. */
static inline void dc_check_surroundings_(dc_call *call) {
    dc_mode_ mode = dc_read_mode_();
    size_t i;
    if (mode.rounding != call->mode.rounding) dc_add_breach_(call, "mode", "rounding", "");
    if (mode.flushing != call->mode.flushing) dc_add_breach_(call, "mode", "flushing", "");
    if (mode.rounding != call->mode.rounding || mode.flushing != call->mode.flushing) dc_write_mode_(&call->mode);
    for (i = 0; i < call->line_count; i++)
        if (dc_is_tensor_(&call->lines[i])) dc_check_tensor_(call, &call->lines[i]);
}

#ifdef DC_GUARD_PAGES_
static dc_call *dc_watched_call_;
static struct sigaction dc_earlier_handlers_[2];

/* Returning runs the instruction again, on an open guard or under the earlier handler. */
static inline void dc_on_fault_(int signal_number, siginfo_t *info, void *context) {
    size_t i;
    int side;
    (void)context;
    for (i = 0; dc_watched_call_ && i < dc_watched_call_->region_count; i++) {
        dc_region_ *region = &dc_watched_call_->regions[i];
        for (side = 0; region->block && side < 2; side++) {
            if ((uintptr_t)info->si_addr - (uintptr_t)dc_guard_(region, side) >= DC_GUARD_) continue;
            region->touched[side] = 1;
            dc_protect_(region, side, false);
            return;
        }
    }
    sigaction(signal_number, &dc_earlier_handlers_[signal_number == SIGBUS], NULL);
    /* A signal that a program sent does not come again by itself. */
    if (info->si_code <= 0) raise(signal_number);
}
#endif

/* Watches the guards of `call`, or with NULL, none any more. */
static inline void dc_watch_(dc_call *call) {
#ifdef DC_GUARD_PAGES_
    struct sigaction handler;
    memset(&handler, 0, sizeof handler);
    handler.sa_sigaction = dc_on_fault_;
    handler.sa_flags = SA_SIGINFO;
    dc_watched_call_ = call;
    sigaction(SIGSEGV, call ? &handler : &dc_earlier_handlers_[0], call ? &dc_earlier_handlers_[0] : NULL);
    sigaction(SIGBUS, call ? &handler : &dc_earlier_handlers_[1], call ? &dc_earlier_handlers_[1] : NULL);
#else
    (void)call;
#endif
}

/* ---- Serving ---- */

struct dc_driver {
    dc_buffer_ greeting;
    dc_offer_ *offers;
    size_t offer_count;
    dc_stream_ stream;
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

static inline const dc_offer_ *dc_offered_(const dc_driver *driver, const char *kernel, const char *op) {
    size_t i;
    for (i = 0; i < driver->offer_count; i++)
        if (dc_equal_(driver->offers[i].kernel, kernel) && dc_equal_(driver->offers[i].op, op))
            return &driver->offers[i];
    return NULL;
}

static inline void dc_register_(dc_driver *driver, const char *kernel, const char *op, dc_kernel function) {
    dc_offer_ offer = {dc_copy_word_(kernel), dc_copy_word_(op), function, 1, 0};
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

static inline dc_offer_ *dc_last_offer_(dc_driver *driver, const char *function, size_t bytes) {
    if (driver->offer_count == 0) dc_die_("%s must follow the offer that it is for", function);
    if (bytes > DC_MOST_) dc_die_("%s takes at most %d bytes", function, (int)DC_MOST_);
    return &driver->offers[driver->offer_count - 1];
}

static inline void dc_alignment(dc_driver *driver, size_t bytes) {
    if (bytes == 0 || (bytes & (bytes - 1)) != 0) dc_die_("dc_alignment takes a power of two");
    dc_last_offer_(driver, "dc_alignment", bytes)->alignment = bytes;
}

static inline void dc_over_read(dc_driver *driver, size_t bytes) {
    dc_last_offer_(driver, "dc_over_read", bytes)->over_read = bytes;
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
#ifdef _NEWLIB_VERSION
    dc_fact(driver, "libc", "newlib " _NEWLIB_VERSION);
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
#elif defined(__ARM_ARCH_6M__)
    dc_greet_(driver, "target", "thumbv6m", "");
#elif defined(__ARM_ARCH_7M__)
    dc_greet_(driver, "target", "thumbv7m", "");
#elif defined(__ARM_ARCH_7EM__)
    dc_greet_(driver, "target", "thumbv7em", "");
#elif defined(__ARM_ARCH_8M_BASE__)
    dc_greet_(driver, "target", "thumbv8m.base", "");
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
    dc_greet_(driver, "target", "thumbv8m.main", "");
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

#if defined(DC_BARE_METAL)
/* It declares no pipelining, since a serial line loses what arrives while a kernel runs. */
static inline void dc_connect_(dc_driver *driver) {
    dc_board *board = &driver->stream.board;
    dc_pool_ *pool = &driver->call.pool;
    char bytes[24];
    if (dc_describe_board) dc_describe_board(board);
    pool->size = board->memory ? board->memory_bytes : 32 << 10;
    pool->memory = driver->call.header.data = (char *)(board->memory ? board->memory : dc_resize_(NULL, pool->size));
    snprintf(bytes, sizeof bytes, "%lu", (unsigned long)pool->size);
    dc_fact(driver, "memory", bytes);
    driver->stream.out = stdout;
#ifdef _NEWLIB_VERSION
    if (!board->write) stdout = stderr;
#endif
}
#elif defined(__wasi__)
/* WASI cannot duplicate a descriptor, so stdout stays shared with whatever else prints. */
static inline void dc_connect_(dc_driver *driver) {
    fflush(stdout);
    driver->stream.out = STDOUT_FILENO;
    driver->call.driver = driver;
    dc_greet_(driver, "feature", "pipelining", "");
}
#else
static inline void dc_connect_(dc_driver *driver) {
    char process[24];
    /* No flush first: text that stdio still holds belongs on stderr too. */
    int out = driver->stream.out = dup(STDOUT_FILENO);
    if (out < 0 || fcntl(out, F_SETFD, FD_CLOEXEC) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        dc_die_("cannot take stdout: %s", strerror(errno));
    snprintf(process, sizeof process, "%ld", (long)getpid());
    dc_greet_(driver, "feature", "pipelining", "");
    dc_greet_(driver, "feature", "marks", "");
    dc_greet_(driver, "process", process, "");
}
#endif

static inline dc_driver *dc_open(void) {
    /* A static constructor may have left half a line on stdout, so the greeting starts a new one. */
    static const char version[] = "\ndriftcheck 1\n";
    dc_driver *driver = (dc_driver *)dc_resize_(NULL, sizeof *driver);
    memset(driver, 0, sizeof *driver);
    dc_append_(&driver->greeting, version, sizeof version - 1);
    dc_connect_(driver);
    dc_describe_build_(driver);
    dc_greet_(driver, "feature", "filler", "");
    dc_greet_(driver, "feature", "surroundings", "");
#ifdef DC_GUARD_PAGES_
    dc_greet_(driver, "feature", "guard_pages", "");
#endif
    dc_greet_(driver, "feature", "files", "");
    dc_greet_(driver, "feature", "extras", "");
    return driver;
}

static inline const dc_offer_ *dc_asked_for_(dc_driver *driver) {
    dc_call *call = &driver->call;
    size_t i;
    for (i = 0; i < call->line_count; i++) {
        const dc_line_ *line = &call->lines[i];
        const dc_offer_ *offer;
        if (!dc_equal_(line->kind, "run") || line->length == 0) continue;
        offer = dc_offered_(driver, line->name, line->values[0]);
        if (!offer) dc_fail(call, "%s does not offer %s", line->name, line->values[0]);
        return offer;
    }
    dc_fail(call, "the request names no kernel and op");
}

static inline void dc_ignore_signal_(int number) { (void)number; }

/* `driftcheck locate` watches from one mark to the next. qemu 8.2 and later report only a signal that has a handler. */
static inline void dc_mark_(const dc_call *call) {
#ifdef DC_POSIX_
    if (call->is_marked && signal(SIGUSR2, dc_ignore_signal_) != SIG_ERR) raise(SIGUSR2);
#else
    (void)call;
#endif
}

static inline void dc_dispatch_(dc_driver *driver) {
    dc_call *call = &driver->call;
    size_t i;
    if (call->is_too_large) dc_decline_as_too_large_(call);
    call->offer = dc_asked_for_(driver);
    for (i = 0; i < call->line_count; i++)
        if (dc_is_tensor_(&call->lines[i])) dc_place_(call, &call->lines[i]);
    call->mode = dc_read_mode_();
    dc_mark_(call);
    if (dc_catcher_) {
        dc_catcher_(call->offer->function, call);
    } else {
        call->offer->function(call);
    }
}

/* Leaves the reply empty if the kernel returned. */
static inline void dc_run_(dc_driver *driver) {
    driver->call.catching = false;
    driver->call.offer = NULL;
    driver->call.reply.size = 0;
#ifdef __wasi__
    dc_dispatch_(driver);
#else
    if (setjmp(driver->call.stop) == 0) dc_dispatch_(driver);
#endif
    dc_mark_(&driver->call);
}

/* Whether the outputs are those of the request's first call. */
static inline bool dc_is_repeated_(dc_call *call) {
    bool is_repeated = call->turn > 0;
    size_t i;
    for (i = 0; call->surrounding_count > 1 && i < call->line_count; i++) {
        const dc_line_ *line = &call->lines[i];
        if (!dc_is_output_(line)) continue;
        if (call->turn == 0) memcpy(line->kept, line->tensor.data, line->tensor.bytes);
        is_repeated = is_repeated && memcmp(line->kept, line->tensor.data, line->tensor.bytes) == 0;
    }
    return is_repeated;
}

/* Returns whether the kernel gave outputs. */
static inline bool dc_reply_(dc_stream_ *stream, dc_call *call) {
    bool ok, is_repeated;
    size_t i, status_bytes;
    dc_decline_if_unasked_(call);
    status_bytes = call->reply.size;
    ok = status_bytes == 0;
    is_repeated = ok && dc_is_repeated_(call);
    /* Flushing now keeps what the kernel printed with its own trial. */
    fflush(stdout);
    if (ok) dc_append_text_(&call->reply, is_repeated ? "same" : "ok");
    if (call->offer) dc_check_surroundings_(call);
    /* A call that ended early had no chance to tidy up. */
    if (!ok) call->reply.size = status_bytes;
    dc_append_(&call->reply, "\n\n", 2);
    dc_write_(stream, call->reply.data, call->reply.size);
    for (i = 0; ok && !is_repeated && i < call->line_count; i++)
        if (dc_is_output_(&call->lines[i])) dc_write_(stream, call->lines[i].tensor.data, call->lines[i].tensor.bytes);
    return ok;
}

static inline void dc_close_(dc_driver *driver) {
    size_t i;
    for (i = 0; i < driver->offer_count; i++) {
        free(driver->offers[i].kernel);
        free(driver->offers[i].op);
    }
#ifdef DC_BARE_METAL
    if (!driver->stream.board.memory) free(driver->call.pool.memory);
#else
    for (i = 0; i < driver->call.pool.count; i++) free(driver->call.pool.blocks[i].data);
    dc_watch_(NULL);
    for (i = 0; i < driver->call.region_count; i++) dc_free_region_(&driver->call.regions[i]);
    free(driver->call.pool.blocks);
    free(driver->call.header.data);
    close(driver->stream.out);
#endif
    free(driver->call.regions);
    free(driver->call.reply.data);
    free(driver->offers);
    free(driver->greeting.data);
    free(driver);
}

static inline void dc_answer_all_(dc_driver *driver) {
    dc_call *call = &driver->call;
    while (dc_read_request_(&driver->stream, call)) {
        size_t before_scratch = call->pool.used;
        for (call->turn = 0; call->turn < call->surrounding_count; call->turn++) {
            call->pool.used = before_scratch;
            dc_run_(driver);
            if (!dc_reply_(&driver->stream, call)) break;
        }
    }
    dc_close_(driver);
}

#ifdef __wasi__
static void dc_resume_(dc_driver *driver) {
    dc_reply_(&driver->stream, &driver->call);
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
    dc_write_(&driver->stream, driver->greeting.data, driver->greeting.size);
#ifdef __wasi__
    __asm__ volatile("global.get __stack_pointer\n local.set %0" : "=r"(driver->call.stack));
#endif
    dc_watch_(&driver->call);
    dc_answer_all_(driver);
    return 0;
}

#endif
