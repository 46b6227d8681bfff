#include "base/error.h"
#include "cmd/dispatch.h"

#include <malloc.h>
#include <signal.h>

/* Binaries are mapped, so one that shrinks while we read it shows as a bus error. */
static void report_bus_error(UNUSED int signal)
{
	die("sear: a binary was cut short while it was being read. Run the command again.\n");
}

int main(int argc, char **argv)
{
	/* Blocks of records come and go all the time; giving each back to the kernel costs page
	 * faults. */
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 64 * MIB);
	mallopt(M_TOP_PAD, MIB);
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = report_bus_error }, NULL);
	return dispatch(argc ? argv : (char *[]){ "sear", NULL });
}
