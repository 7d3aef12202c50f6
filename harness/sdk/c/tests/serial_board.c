/* A board with hooks of its own. It builds on the host, where descriptors 0 and 2 stand in for a serial line. */

#include <unistd.h>

#include "driftcheck.h"

static bool receive(void *into, size_t bytes) {
    size_t at;
    for (at = 0; at < bytes; at++)
        if (read(0, (char *)into + at, 1) != 1) return false;
    return true;
}

static void transmit(const void *data, size_t bytes) {
    if (write(2, data, bytes) < 0) abort();
}

void dc_describe_board(dc_board *board) {
    static char memory[8192];
    board->read = receive;
    board->write = transmit;
    board->memory = memory + 1;
    board->memory_bytes = sizeof memory - 1;
}
