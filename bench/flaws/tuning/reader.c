/* overflow from read */
#include "../common.h"

struct connection { int fd; size_t used; char line[96]; };
FN int flawed(int fd) { char b[64]; int n = read(fd, b, 256); return n > 0 ? write(1, b, 8) : n; }
FN int twin(int fd) { char b[64]; int n = read(fd, b, sizeof b - 1); if (n < 0) return n; b[n] = 0; return puts(b); }
FN int line(struct connection *c) { char k; while (c->used < sizeof c->line - 1 && read(c->fd, &k, 1) == 1 && k != '\n') c->line[c->used++] = k; c->line[c->used] = 0; return puts(c->line); }
FN int relay(int fd) { char b[512]; int n; while ((n = read(fd, b, sizeof b)) > 0) write(1, b, n); return n; }
FN int lookup(int fd) { static const int ports[6] = {21, 22, 25, 80, 110, 443}; unsigned char i = 0; read(fd, &i, 1); return i < 6 ? ports[i] : 0; }
int main(void) { struct connection c = {0}; return flawed(0) + twin(0) + line(&c) + relay(0) + lookup(0); }
