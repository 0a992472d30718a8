/* overflow from fgets */
#include "../common.h"

FN int flawed(const char *s) { char key[24]; int i = 0; while (s[i] && s[i] != '=') { key[i] = tolower(s[i]); i++; } key[i] = 0; return puts(key); }
FN int twin(const char *s) { char key[24]; int i = 0; while (s[i] && s[i] != ':' && i < 23) { key[i] = tolower(s[i]); i++; } key[i] = 0; return puts(key); }
FN void trim(char *s) { size_t n = strlen(s); while (n && s[n - 1] == '\n') s[--n] = 0; }
FN void upper(char *s) { for (; *s; s++) if (*s >= 'a' && *s <= 'z') *s -= 32; }
FN void hex(const char *s) { char b[17]; for (int i = 0; i < 8; i++) { b[2 * i] = "0123456789abcdef"[s[i] >> 4 & 15]; b[2 * i + 1] = "0123456789abcdef"[s[i] & 15]; } b[16] = 0; puts(b); }
int main(void) {
    char line[512];
    while (fgets(line, sizeof line, stdin)) { trim(line); upper(line); hex(line); if (strchr(line, '=')) flawed(line); else twin(line); }
    return 0;
}
