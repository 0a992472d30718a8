/* allocation from fread */
#include "../common.h"

struct image { uint32_t width, height; unsigned char *pixels; };
FN int read_header(FILE *f, struct image *i) { uint32_t h[2]; if (fread(h, 4, 2, f) != 2) return 0; i->width = h[0]; i->height = h[1]; return 1; }
FN int flawed(FILE *f, struct image *i) {
    if (!(i->pixels = malloc(i->width * i->height))) return 0;
    for (uint32_t y = 0; y < i->height; y++) fread(i->pixels + (size_t)y * i->width, 1, i->width, f);
    return 1;
}
FN int twin(FILE *f, struct image *i) {
    if (i->width > 4096 || i->height > 4096 || !(i->pixels = malloc(i->width * i->height))) return 0;
    for (uint32_t y = 0; y < i->height; y++) fread(i->pixels + (size_t)y * i->width, 1, i->width, f);
    return 1;
}
FN char *duplicate(const char *s) { size_t n = strlen(s) + 1; char *d = malloc(n); return d ? memcpy(d, s, n) : d; }
FN void *palette(FILE *f) { void *p = malloc(768); if (p) fread(p, 3, 256, f); return p; }
int main(int argc, char **argv) {
    struct image image = {0};
    puts(duplicate(argv[0]));
    if (!read_header(stdin, &image) || !palette(stdin)) return 1;
    return argc > 1 ? flawed(stdin, &image) : twin(stdin, &image);
}
