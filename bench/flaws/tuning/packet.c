/* overflow from read */
#include "../common.h"

struct header { uint8_t type, flags; uint16_t length; };
FN unsigned sum(const unsigned char *p, size_t n) { unsigned s = 0; while (n--) s = s * 31 + *p++; return s; }
FN int flawed(const unsigned char *p) { unsigned char b[64]; const struct header *h = (const void *)p; memcpy(b, p + 4, h->length); return sum(b, 64); }
FN int twin(const unsigned char *p) {
    unsigned char b[64]; const struct header *h = (const void *)p;
    if (h->length > sizeof b) return -1;
    memcpy(b, p + 4, h->length); return sum(b, 64);
}
FN int clamped(const unsigned char *p) { unsigned char b[48]; size_t n = p[1]; if (n > sizeof b) n = sizeof b; memcpy(b, p + 4, n); return sum(b, n); }
FN int fixed(const unsigned char *p) { unsigned char b[200]; memcpy(b, p + 4, sizeof b); return sum(b, sizeof b); }
FN int dispatch(const unsigned char *p) {
    switch (p[0]) { case 1: return flawed(p); case 2: return twin(p); case 3: return clamped(p); case 4: return fixed(p); }
    return 0;
}
int main(void) {
    _Alignas(4) unsigned char packet[1024];
    while (read(0, packet, sizeof packet) >= 4) printf("%d\n", dispatch(packet));
    return 0;
}
