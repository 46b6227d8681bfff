#include "cmd/dispatch.h"
#include "cmd/process.h"

int main(int argc, char **argv)
{
	process_prepare();
	return dispatch(argc ? argv : (char *[]){ "sear", NULL });
}
