/* Each program has one function `flawed`, its safe `twin`, and decoys that use the same calls harmlessly.
   Its first line names the rule that should fire, and the call that the input comes from. */
#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FN __attribute__((noinline))
