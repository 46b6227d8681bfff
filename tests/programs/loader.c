/* Loads each library that it is given, calls its entry(), and unloads it. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		((void (*)(void))dlsym(library, "entry"))();
		dlclose(library);
	}
}
