/* The names of C++, Rust, D and OCaml as their programmers write them. */
#pragma once

/* On the heap, without parameters except in D. NULL if the name is not mangled. */
char *demangle_name(const char *raw_name);
