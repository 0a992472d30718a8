/* overflow from read */
#include "../common.h"

FN int read_exactly(void *to, size_t n) { size_t got = 0; while (got < n) { int r = read(0, (char *)to + got, n - got); if (r <= 0) return 0; got += r; } return 1; }
FN int read_number(void) { int n = 0; read_exactly(&n, sizeof n); return n; }
FN int flawed(void) { char b[128]; int n = read_number(); if (n > 128) return 0; read_exactly(b, n); return fwrite(b, 1, 16, stdout); }
FN int twin(void) { char b[128]; int n = read_number(); if (n < 0 || n > 128) return 0; read_exactly(b, n); return fwrite(b, 1, 16, stdout); }
FN int blob(void) { unsigned n = read_number() & 0xffff; char *p = malloc(n + 1); if (!p) return 0; read_exactly(p, n); p[n] = 0; puts(p); free(p); return 1; }
FN int magic(void) { char b[8]; return read_exactly(b, 8) && !memcmp(b, "RECORDS1", 8); }
int main(void) { return magic() ? flawed() + twin() + blob() : 1; }
