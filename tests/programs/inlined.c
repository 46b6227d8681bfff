/* Every stack of hot() is inner and middle, both inlined, then hot and main. */
#include "spin.h"

#define INLINE static inline __attribute__((always_inline))

INLINE void inner(void){
	SPIN_BRIEFLY() /* line of inner */
}

INLINE void middle(void)
{
	inner(); /* line of middle */
	NOT_TAIL();
}

static KEEP void hot(void)
{
	middle(); /* line of hot */
}

int main(void)
{
	hot(); /* line of main */
	NOT_TAIL();
}
