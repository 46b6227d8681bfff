"""Writes C programs in which each leaf is reached by one path, which a seed chooses.

The paths share their inner functions, and most have a twin that differs in one outer frame of the
same size. So the top of a stack says nothing about the rest, and only the leaf gives it away.
"""
import random

SECONDS = 0.6
THREADS = 2
FRAMES = {
    "touched": "char pad[{size}]; memset(pad, at, sizeof(pad));",
    "untouched": "char pad[{size}];",
    "sized": "char pad[{size} + zero];",
    "aligned": "_Alignas(64) char pad[{size}]; pad[0] = 0;",
}
HEAD = """
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include "spin.h"

struct step { void (*call)(const struct step *, int); };
static volatile int zero;

static double used(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
"""
INNER = """
KEEP void {name}(const struct step *path, int at)
{{
    {frame}
    __asm__ volatile("" ::"r"(pad), "r"({mark}) : "memory");
    path[at].call(path, at + 1);
    NOT_TAIL();
}}
"""
LEAF = """
KEEP void {name}(const struct step *path, int at)
{{
    for (double end = used() + {seconds}; used() < end;)
        SPIN(0.00002)
    __asm__ volatile("" ::"r"({mark}));
}}
"""
TAIL = f"""
KEEP void *take_turns(void *start)
{{
    for (unsigned seed = (unsigned long)start; used() < {SECONDS / THREADS};) {{
        const struct step *path = paths[rand_r(&seed) % (sizeof(paths) / sizeof(*paths))];
        path->call(path, 1);
        if (rand_r(&seed) % 16 == 0)
            usleep(1000);
    }}
    return NULL;
}}

int main(void)
{{
    pthread_t thread;
    pthread_create(&thread, NULL, take_turns, (void *)1);
    take_turns((void *)2);
    return pthread_join(thread, NULL);
}}
"""


def choose_path(chance, sizes):
    """The kinds of frame on a path, outermost first. Some recur many times."""
    path = []
    for _ in range(chance.randint(2, 8)):
        kind = chance.randrange(len(sizes))
        path += [kind] * min(chance.choice([1, 1, 1, 5, 300]), max(1, 100_000 // sizes[kind]))
    return path


def generate(seed):
    """The source, and for each leaf its callers, innermost first, up to take_turns."""
    chance = random.Random(seed)
    sizes = [int(2 ** chance.uniform(3, 17)) for _ in range(8)]
    source, paths = [HEAD], []
    for kind, size in enumerate(sizes):
        frame = FRAMES[chance.choice(sorted(FRAMES))].format(size=size)
        for mark, twin in enumerate("ab"):
            source.append(INNER.format(name=f"f{kind}{twin}", frame=frame, mark=2 * kind + mark))
    for _ in range(chance.randint(1, 4)):
        path = [f"f{kind}a" for kind in choose_path(chance, sizes)]
        place = min(chance.randrange(3), len(path) - 1)
        paths += [path, [*path[:place], path[place][:-1] + "b", *path[place + 1 :]]]
    for number, path in enumerate(paths):
        seconds = 10 ** chance.uniform(-5, -1.5)
        source.append(LEAF.format(name=f"leaf{number}", seconds=seconds, mark=number))
        steps = ", ".join(f"{{{name}}}" for name in [*path, f"leaf{number}"])
        source.append(f"static const struct step path{number}[] = {{ {steps} }};")
    names = ", ".join(f"path{number}" for number in range(len(paths)))
    source += [f"static const struct step *const paths[] = {{ {names} }};", TAIL]
    return "\n".join(source), {
        f"leaf{number}": (*reversed(path), "take_turns") for number, path in enumerate(paths)
    }
