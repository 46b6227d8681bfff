/* A Go program's tables in small: two functions, each with a call inlined into another. RELEASE is
 * 16, 18 or 20. */
#if RELEASE == 16
#define PLACE(label) .quad label
#define DATA(label) .quad label
#else
#define PLACE(label) .long label - first
#define DATA(label) .long label - data
#endif

.macro function start, name, calls
	.balign 8
\start\()_entry:
	PLACE(\start)
	.long \name - names, 0, 0, constant - lists, constant - lists, lines - lists, 3, 0
	.fill RELEASE / 20, 4, 1
	.byte 0, 0, 0, 4
	.long 0, 0, inlining - lists
#if RELEASE == 16
	.balign 8
#endif
	.rept 4
	DATA(\calls)
	.endr
.endm

.macro inlined name, offset
#if RELEASE == 20
	.long 0, \name - names, \offset, 1
#else
	.long 0, 0, 1, \name - names, \offset
#endif
.endm

	.text
first:	.fill 16, 1, 0
second:	.fill 16, 1, 0
end:

	.section .rodata
data:
first_calls:
	inlined c, 0
	inlined d, 4
second_calls:
	inlined d, 0
	inlined c, 4

	.section .gopclntab, "a"
	.balign 8
table:
#if RELEASE == 16
	.long 0xfffffffa
#else
	.long 0xfffffff0 + RELEASE / 20
#endif
	.byte 0, 0, 1, 8
	.quad 2, 1
#if RELEASE > 16
	.quad 0
#endif
	.quad names - table, units - table, files - table, lists - table, index - table
names:
a:	.asciz "main.a"
b:	.asciz "main.b"
c:	.asciz "main.c"
d:	.asciz "main.d"
units:	.long 0
files:	.asciz "main.go"
lists:	.byte 0
constant:
	.byte 2, 16, 0
lines:	.byte 20, 4, 2, 4, 2, 8, 0
inlining:
	.byte 0, 4, 2, 4, 2, 8, 0
	.balign 8
index:
#if RELEASE == 16
	.quad first, first_entry - index, second, second_entry - index, end
#else
	.long 0, first_entry - index, second - first, second_entry - index, end - first
#endif
	function first, a, first_calls
	function second, b, second_calls

	.section .noptrdata, "aw"
	.quad table, names
	.fill 20, 8, 0
	.quad first
	.fill 15 + RELEASE / 20 * 2, 8, 0
	.quad data

	.section .go.buildinfo, "aw"
	.ascii "\xff Go buildinf:"
#if RELEASE == 16
	.byte 8, 0
	.quad release, 0
release:
	.quad release + 17, 4
#else
	.byte 8, 2
	.quad 0, 0
#endif
	.ascii "\4go1.x"
