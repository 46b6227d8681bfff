// Each function's last access to memory is to the member in its comment.
#include <memory>
#include <vector>

#define KEEP extern "C" __attribute__((noinline, used))

struct inner {
	char tag;
	long value;
};

struct outer {
	outer *next;
	inner *child;
	char name[64];
	inner nested;
	union {
		long whole;
		struct {
			int low, high;
		} halves;
	} either;
	unsigned ready : 1, count : 7;
};

class base {
public:
	long id;
};

class derived : public base {
public:
	long extra;
};

outer global, table[100];
outer *(*volatile source)(), *volatile kept;
void (*volatile sink)(void *);

__attribute__((noinline)) outer *find() { return source(); }

KEEP long argument(outer *p) { return p->nested.value; } // struct outer +0x58 (nested.value)
KEEP long chain(outer *p) { return p->next->next->child->value; } // struct inner +0x8 (value)
KEEP long variable() { return global.nested.tag; } // struct outer +0x50 (nested.tag)
KEEP long element(long i) { return table[i].nested.value; } // struct outer +0x58 (nested.value)
KEEP long indexed(inner *p, long i) { return p[i + 3].value; } // struct inner +0x8 (value)
KEEP long in_array(outer *p, long i) { return p->name[i]; } // struct outer +0x10 (name)
KEEP long in_union(outer *p) { return p->either.whole; } // struct outer +0x60 (either.whole)
KEEP long result() { return find()->nested.value; } // struct outer +0x58 (nested.value)
KEEP long pointer() { return kept->child->tag; } // struct inner +0 (tag)
KEEP long inherited(derived &d) { return d.id; } // class derived +0 (id)
KEEP long owned(std::unique_ptr<inner> &p) { return p->value; } // struct inner +0x8 (value)
KEEP long held(std::vector<derived> &v) { return v.back().extra; } // class derived +0x8 (extra)
KEEP long local() { inner i; sink(&i); return i.value; } // struct inner +0x8 (value)
KEEP long untyped(void *p) { return *(long *)((char *)p + 24); } // (unknown) +0 (no field)

int main() {}
