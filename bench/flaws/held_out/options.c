/* overflow from read */
#include "../common.h"

struct cursor { const unsigned char *at; size_t left; };
FN unsigned take(struct cursor *c) { if (!c->left) return 0; c->left--; return *c->at++; }
FN unsigned fold(const uint16_t *v, unsigned n) { unsigned s = 0; while (n--) s ^= *v++; return s; }
FN unsigned flawed(struct cursor *c) { uint16_t v[20]; unsigned n = take(c); for (unsigned i = 0; i < n; i++) v[i] = take(c); return fold(v, 20); }
FN unsigned twin(struct cursor *c) { uint16_t v[20]; unsigned n = take(c); if (n > 20) n = 20; for (unsigned i = 0; i < n; i++) v[i] = take(c); return fold(v, 20); }
FN unsigned address(struct cursor *c) { uint16_t v[8]; for (int i = 0; i < 8; i++) v[i] = take(c); return fold(v, 8); }
int main(void) {
    unsigned char data[400]; int n = read(0, data, sizeof data);
    struct cursor c = {data, n > 0 ? n : 0};
    while (c.left) { unsigned kind = take(&c); printf("%u\n", kind == 1 ? flawed(&c) : kind == 2 ? twin(&c) : address(&c)); }
    return 0;
}
