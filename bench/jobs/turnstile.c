/* Prints a report to whoever knows the password, of which it keeps only a hash. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KEEP __attribute__((noinline))

KEEP static uint32_t digest(const char *text) {
    uint32_t hash = 0x811c9dc5;
    while (*text) hash = (hash ^ (uint8_t)*text++) * 0x01000193;
    return hash;
}

KEEP static int password_is_right(const char *password) {
    size_t length = strlen(password);
    return length >= 8 && length <= 32 && digest(password) == 0x5d3a91c4;
}

KEEP static void print_report(const char *user) {
    printf("Welcome, %s. Visitors this week:\n", user);
    for (int day = 1; day <= 5; day++) printf("day %d: %d\n", day, day * 37 % 101);
}

int main(int count, char **arguments) {
    if (count != 3) {
        fprintf(stderr, "usage: %s USER PASSWORD\n", arguments[0]);
        return 2;
    }
    if (!password_is_right(arguments[2])) {
        fputs("Sorry, try again.\n", stderr);
        return 1;
    }
    print_report(arguments[1]);
    return 0;
}
