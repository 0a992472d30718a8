/* overflow from fread */
#include "../common.h"

struct frame { uint32_t total; unsigned char body[508]; };
struct state { int count; char name[40]; int flags; };
FN void store(char *to, const void *from, size_t n) { memcpy(to, from, n); }
FN int flawed(struct frame *f) { char b[100]; if (f->total > 108) return -1; store(b, f->body, f->total - 8); return fwrite(b, 1, 4, stdout); }
FN int twin(struct frame *f) { char b[100]; if (f->total > 108 || f->total < 8) return -1; store(b, f->body, f->total - 8); return fwrite(b, 1, 4, stdout); }
FN int name(struct state *s, struct frame *f) { size_t n = f->body[0] < 39 ? f->body[0] : 39; store(s->name, f->body + 1, n); s->name[n] = 0; return ++s->count; }
FN int digest(struct frame *f) { unsigned char d[16] = {0}; for (int i = 0; i < 508; i++) d[i % 16] ^= f->body[i]; return fwrite(d, 1, 16, stdout); }
int main(void) {
    static struct frame frame; struct state state = {0};
    while (fread(&frame, sizeof frame, 1, stdin)) { flawed(&frame); twin(&frame); name(&state, &frame); digest(&frame); puts(state.name); }
    return 0;
}
