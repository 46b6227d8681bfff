#include "textflag.h"

TEXT ·hot(SB), NOSPLIT|NOFRAME, $0-0
	MOVD $·state(SB), R0
	MOVD R30, 240(R0)
	MOVD RSP, R1
	MOVD R1, 248(R0)
	MOVD $·hot(SB), R2
	MOVD R2, 256(R0)
	ADD $264, R0
	MOVD $512, R2
copy:
	MOVD.P 8(R1), R3
	MOVD.P R3, 8(R0)
	SUB $1, R2
	CBNZ R2, copy
	RET
