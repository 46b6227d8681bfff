/* A thread other than the first calls exec, and so takes over the first one's id. */
#include <pthread.h>
#include <unistd.h>

static void *replace_program(void *words)
{
	execvp(*(char **)words, words);
	_exit(1);
}

int main(int count, char **words)
{
	pthread_t thread;

	if (count < 2 || pthread_create(&thread, NULL, replace_program, words + 1))
		return 1;
	return pthread_join(thread, NULL);
}
