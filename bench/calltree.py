#!/usr/bin/env python3
"""Print a C program with 3,000 functions in 24 layers that call each other at random.

The program takes a number of seconds and a number of threads. Its profile has
a few hot paths and a long tail of distinct stacks, as a large service has.
"""
import random

LAYERS, WIDTH = 24, 125
rng = random.Random(1)

print("#include <pthread.h>\n#include <stdlib.h>\n#include <time.h>")
print("typedef unsigned long u64;")
for layer in reversed(range(LAYERS)):
    for i in range(WIDTH):
        print(f"__attribute__((noinline)) u64 f{layer}_{i}(u64 x) {{")
        print(
            f"  for (int k = 0; k < {rng.randint(20, 400)}; k++) x = x * 6364136223846793005UL + {2 * rng.getrandbits(20) + 1};"
        )
        if layer + 1 < LAYERS:
            a, b, c = (f"f{layer + 1}_{rng.randrange(WIDTH)}" for _ in range(3))
            print("  unsigned r = x >> 56;")
            print(
                f"  if (r < 224) x ^= {a}(x); else if (r < 242) x += {b}(x); else if (r < 248) x -= {c}(x);"
            )
        print("  return x * 3 + 1;\n}")
print(
    """static time_t deadline;
static void *work(void *seed) {
  u64 x = (u64)seed;
  while (time(0) < deadline) x += f0_0(x) + f0_1(x + 1) + f0_2(x + 2);
  return (void *)x;
}
int main(int argc, char **argv) {
  long threads = argc > 2 ? atol(argv[2]) : 1;
  pthread_t id[64];
  deadline = time(0) + (argc > 1 ? atoi(argv[1]) : 2);
  for (long i = 0; i < threads && i < 64; i++) pthread_create(&id[i], 0, work, (void *)(i + 1));
  for (long i = 0; i < threads && i < 64; i++) pthread_join(id[i], 0);
}"""
)
