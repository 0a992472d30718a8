/* index from getenv */
#include "../common.h"

static char title[32];
FN int flawed(const char *s) { char b[64]; size_t n = strlen(s); if (n > sizeof b) return -1; memcpy(b, s, n); b[n] = 0; return puts(b); }
FN int twin(const char *s) { char b[64]; size_t n = strlen(s); if (n >= sizeof b) return -1; memcpy(b, s, n); b[n] = 0; return puts(b); }
FN void set_title(const char *s) { size_t i; for (i = 0; i + 1 < sizeof title && s[i]; i++) title[i] = s[i]; title[i] = 0; }
FN void reverse(char *s) { for (size_t i = 0, j = strlen(s); i + 1 < j; i++) { char c = s[i]; s[i] = s[--j]; s[j] = c; } }
FN unsigned bucket(const char *s) { static int hits[10]; unsigned h = 0; while (*s) h = h * 33 + *s++; return ++hits[h % 10]; }
int main(void) {
    char *s = getenv("NAME");
    if (!s) return 1;
    set_title(s); reverse(title); puts(title);
    return flawed(s) + twin(s) + bucket(s);
}
