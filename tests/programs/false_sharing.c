/* Two members that lie in one cache line. */
struct counters {
	long reads, writes;
	char rest[112];
};

struct counters shared __attribute__((aligned(64)));

__attribute__((noinline)) long reader(void)
{
	return shared.reads;
}

__attribute__((noinline)) void writer(void)
{
	shared.writes++;
}

int main(void)
{
	writer();
	return (int)reader();
}
