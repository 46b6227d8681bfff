/* Works in hot, called by body, on a stack of Boost.Context. With an argument it only switches. */
#include <boost/context/continuation.hpp>
#include <boost/context/fiber.hpp>

#include "spin.h"

namespace context = boost::context;

extern "C" KEEP void hot(void)
{
	SPIN_BRIEFLY()
}

extern "C" KEEP void body(void)
{
	hot();
	NOT_TAIL();
}

int main(int argc, char **)
{
	if (argc > 1) {
		context::fiber other([](context::fiber &&home) {
			for (;;)
				home = std::move(home).resume();
			return std::move(home);
		});
		for (int i = 0; i < 10000000; i++)
			other = std::move(other).resume();
		return 0;
	}
#ifdef CALLCC
	context::callcc([](context::continuation &&home) { return body(), std::move(home); });
#else
	context::fiber([](context::fiber &&home) { return body(), std::move(home); }).resume();
#endif
}
