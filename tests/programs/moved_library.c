/* A library whose hot function has a page to itself, with code before and after it. */
#include "spin.h"

#define OWN_PAGE __attribute__((section("pages"), aligned(4096)))

OWN_PAGE KEEP void hot(int units)
{
	while (units--)
		SPIN_BRIEFLY()
}

OWN_PAGE KEEP void entry(int units)
{
	hot(units);
	NOT_TAIL();
}
