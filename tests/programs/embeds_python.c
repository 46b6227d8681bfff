/* Calls Python through libpython, and is called back. Right: hot, under the Python function
 * `script`, under run_script, under main. */
#include "spin.h"
#include <stdio.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *text);

KEEP static void hot(void)
{
	SPIN_BRIEFLY();
}

KEEP static int run_script(void)
{
	char text[200];

	snprintf(text, sizeof(text),
		 "import ctypes\ndef script():\n  ctypes.CFUNCTYPE(None)(%lu)()\nscript()\n",
		 (unsigned long)hot);
	return PyRun_SimpleString(text);
}

int main(void)
{
	Py_Initialize();
	int status = run_script();
	NOT_TAIL();
	return status;
}
