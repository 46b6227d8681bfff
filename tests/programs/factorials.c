/* Spends its time in GMP's assembly, which has no unwind tables: under mpz_fac_ui, factorials,
 * main.
 */
#include <gmp.h>

#include "spin.h"

KEEP void factorials(void)
{
	mpz_t product;

	mpz_init(product);
	for (unsigned long n = 100; n < 1000000; n += n / 8)
		mpz_fac_ui(product, n);
	mpz_clear(product);
}

int main(void)
{
	factorials();
	NOT_TAIL();
}
