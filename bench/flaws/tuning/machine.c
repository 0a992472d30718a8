/* call from getchar */
#include "../common.h"

static int top;
FN void up(void) { top++; }
FN void down(void) { top--; }
FN void twice(void) { top *= 2; }
FN void print(void) { printf("%d\n", top); }
void (*operations[4])(void) = {up, down, twice, print};
FN void flawed(int code) { operations[code - '0'](); puts("ran"); }
FN void twin(int code) { unsigned i = code - 'a'; if (i < 4) operations[i](); puts("tried"); }
FN void masked(int code) { operations[code & 3](); puts("masked"); }
FN void all(void) { for (int i = 0; i < 4; i++) operations[i](); }
int main(void) {
    int c;
    while ((c = getchar()) != EOF) { if (c == '!') flawed(getchar()); else if (c == '?') masked(getchar()); else twin(c); }
    all();
    return 0;
}
