/* overflow from argv */
#include "../common.h"

FN int digit(int c) { return c <= '9' ? c - '0' : (c | 32) - 'a' + 10; }
FN void flawed(char *to, const char *s) { while (*s) { if (*s == '%' && s[1] && s[2]) { *to++ = digit(s[1]) << 4 | digit(s[2]); s += 3; } else *to++ = *s++; } *to = 0; }
FN void twin(char *to, size_t room, const char *s) {
    char *end = to + room - 1;
    while (*s && to < end) { if (*s == '%' && s[1] && s[2]) { *to++ = digit(s[1]) << 4 | digit(s[2]); s += 3; } else *to++ = *s++; }
    *to = 0;
}
FN void query(const char *s) { char b[48]; flawed(b, s); puts(b); }
FN void cookie(const char *s) { char b[48]; twin(b, sizeof b, s); puts(b); }
FN int split(char *s) { char *words[8]; int n = 0; for (char *w = strtok(s, "&"); w && n < 8; w = strtok(NULL, "&")) words[n++] = w; while (n--) puts(words[n]); return 0; }
int main(int argc, char **argv) { if (argc < 3) return 1; query(argv[1]); cookie(argv[2]); return split(argv[1]); }
