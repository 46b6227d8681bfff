/* The addresses of protocol.h, which the BPF program needs too. */
#pragma once

/* Below the lowest address at which linkers put a program. */
#define BELLS_ADDRESS 0xf0000UL
#define BELL_WITH_STACK BELLS_ADDRESS
#define BELL_WITHOUT_STACK (BELLS_ADDRESS + 8)
