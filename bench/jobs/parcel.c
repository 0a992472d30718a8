/* A library that reads records. VERSION 2 checks a length, waits longer and adds a function. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

struct parcel {
    uint32_t timeout_ms, length;
    uint8_t kind, body[64];
};

KEEP static uint8_t checksum(const uint8_t *bytes, size_t length) {
    uint8_t sum = 0;
    while (length--) sum = (uint8_t)(sum << 1 | sum >> 7) ^ *bytes++;
    return sum;
}

KEEP static int read_body(struct parcel *parcel, const uint8_t *bytes, size_t length) {
#if VERSION >= 2
    if (length > sizeof parcel->body) return -3;
#endif
    memcpy(parcel->body, bytes, length);
    parcel->length = length;
    return 0;
}

struct parcel *parcel_new(void) {
    struct parcel *parcel = calloc(1, sizeof *parcel);
    if (parcel) parcel->timeout_ms = VERSION >= 2 ? 5000 : 3000;
    return parcel;
}

#if VERSION >= 2
void parcel_wipe(struct parcel *parcel) {
    memset(parcel->body, 0, sizeof parcel->body);
    parcel->length = 0;
}
#endif

int parcel_parse(struct parcel *parcel, const uint8_t *bytes, size_t size) {
    if (size < 3 || size - 3 < bytes[1]) return -1;
    if (checksum(bytes + 2, bytes[1]) != bytes[2 + bytes[1]]) return -2;
    parcel->kind = bytes[0];
    return read_body(parcel, bytes + 2, bytes[1]);
}

size_t parcel_write(const struct parcel *parcel, uint8_t *out) {
    out[0] = parcel->kind;
    out[1] = parcel->length;
    memcpy(out + 2, parcel->body, parcel->length);
    out[2 + parcel->length] = checksum(parcel->body, parcel->length);
    return parcel->length + 3;
}

const char *parcel_error(int code) {
    if (code == -1) return "truncated record";
    if (code == -2) return "bad checksum";
    return code ? "invalid record" : "no error";
}

void parcel_free(struct parcel *parcel) { free(parcel); }
