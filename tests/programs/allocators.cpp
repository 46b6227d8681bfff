// Every form of new and delete. What `kept` functions allocate stays, and the rest is freed.
#include <new>

#include "spin.h"

template <int size> struct Plain {
	char bytes[size];
};
template <int size> struct alignas(256) Aligned {
	char bytes[size];
};

static void *volatile block;
static volatile unsigned long too_much = -1UL / 4;

template <class Type> static inline __attribute__((always_inline)) Type *seen(Type *pointer)
{
	block = pointer;
	return static_cast<Type *>(block);
}

extern "C" {
KEEP void kept_one()
{
	seen(new Plain<1000>);
}
KEEP void kept_array()
{
	seen(new char[2000]);
}
KEEP void kept_nothrow()
{
	seen(new (std::nothrow) Plain<3000>);
}
KEEP void kept_aligned()
{
	seen(new Aligned<4096>);
}
KEEP void kept_aligned_array()
{
	seen(new (std::nothrow) Aligned<512>[10]);
}
KEEP void freed_one()
{
	delete seen(new Plain<1000>);
}
KEEP void freed_array()
{
	delete[] seen(new char[2000]);
}
KEEP void freed_aligned()
{
	delete seen(new Aligned<4096>);
}

int work()
{
	kept_one();
	kept_array();
	kept_nothrow();
	kept_aligned();
	if (reinterpret_cast<unsigned long>(block) % 256)
		return 1;
	kept_aligned_array();
	freed_one();
	freed_array();
	freed_aligned();
	try {
		seen(new char[too_much]);
	} catch (const std::bad_alloc &) {
		return !!seen(new (std::nothrow) char[too_much]);
	}
	return 2;
}
}

int main()
{
	return work();
}
