/* Turns sampling on for wanted() alone, through the FIFOs "commands" and "acks", and then stops it.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#define ROUNDS 100000000L

static volatile long sink;

KEEP void wanted(void)
{
	for (long i = 0; i < ROUNDS; i++)
		sink += i;
}

KEEP void unwanted(void)
{
	for (long i = 0; i < ROUNDS; i++)
		sink -= i;
}

static int tell(const char *command)
{
	char answer[8];

	return write(open("commands", O_WRONLY), command, strlen(command)) > 0 &&
	       read(open("acks", O_RDONLY), answer, sizeof(answer)) > 0;
}

int main(void)
{
	unwanted();
	if (tell("enable\n"))
		wanted();
	if (tell("disable\n"))
		unwanted();
	return !tell("stop\n") || pause();
}
